from django.db import migrations

# The statement after the lock sees what the lock's last holder has cut. Sources take turns, so that
# one's storm does not hold up another's single alert.
CUT = """
CREATE FUNCTION alerts_cut_partition(most integer) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE made bigint;
BEGIN
PERFORM pg_advisory_xact_lock(hashtextextended('alerts_inboxpartition', 0));
INSERT INTO alerts_inboxpartition (deliveries)
SELECT array_agg(id) FROM (
    SELECT id, sum(alert_count) OVER (ORDER BY turn, id) - alert_count AS alerts_before
    FROM (
        SELECT oldest.*, sum(alert_count) OVER (PARTITION BY source.id ORDER BY oldest.id)
            - alert_count AS turn
        FROM alerts_source source, LATERAL (
            SELECT id, alert_count FROM alerts_delivery
            WHERE outcome = 'pending' AND source_id = source.id
                AND id NOT IN (SELECT unnest(deliveries) FROM alerts_inboxpartition)
            ORDER BY id LIMIT most) oldest
    ) waiting
) ordered WHERE alerts_before < most HAVING count(*) > 0
RETURNING id INTO made;
RETURN made;
END $$
"""


class Migration(migrations.Migration):
    dependencies = [("alerts", "0011_append_deliveries")]

    operations = [migrations.RunSQL([CUT], "DROP FUNCTION alerts_cut_partition")]
