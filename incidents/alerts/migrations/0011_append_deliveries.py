from django.db import migrations

# A function keeps its plan, and planning would take longer than running it.
APPEND = """
CREATE FUNCTION alerts_append_deliveries(
    sender bigint, version bigint, received timestamptz, deliveries json,
    job_kind text, job_queue text
) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
WITH delivery AS (
    INSERT INTO alerts_delivery
        (source_id, received_at, outcome, link, alert_count, note, payload, fingerprints)
    SELECT id, received, 'pending', '', alert_count, note,
        decode(payload, 'base64'), decode(fingerprints, 'base64')
    FROM alerts_source, json_to_recordset(deliveries)
        AS given (alert_count integer, note text, payload text, fingerprints text)
    WHERE id = sender AND (version IS NULL OR version = hashtextextended(alerts_source::text, 0))
    RETURNING id
)
INSERT INTO core_job (kind, key, queue, due_at)
SELECT job_kind, '', job_queue, received FROM delivery LIMIT 1;
RETURN FOUND;
END $$
"""


class Migration(migrations.Migration):
    dependencies = [("alerts", "0010_incident_keywords")]

    operations = [migrations.RunSQL([APPEND], "DROP FUNCTION alerts_append_deliveries")]
