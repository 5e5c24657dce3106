from django.db import migrations, models

# The table of jobs is empty one moment and full the next, so its statistics are always wrong. The
# claim leaves the planner nothing to get wrong: it has no join, and must walk the index in order.
CLAIM_JOB = """
CREATE FUNCTION core_claim_job(
    source text, kinds text[], due_by timestamptz, present timestamptz, lease_end timestamptz
) RETURNS SETOF core_job LANGUAGE plpgsql
SET enable_sort = off SET enable_seqscan = off SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$ BEGIN
-- The caller takes the stamp too, so a later write in this transaction must renew it again.
PERFORM set_config('aiops.stamp_renewed', '', true);
RETURN QUERY
WITH chosen AS (
    SELECT id, kind, key FROM core_job job
    WHERE queue = source AND due_at <= due_by AND kind = ANY(kinds)
      AND (lease_token IS NOT NULL OR (
          SELECT id FROM core_job running
          WHERE running.kind = job.kind AND running.key = job.key
            AND running.lease_token IS NOT NULL) IS NULL)
    ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED
), folded AS (
    DELETE FROM core_job WHERE id = ANY(ARRAY(
        SELECT id FROM core_job
        WHERE kind = (SELECT kind FROM chosen) AND key = (SELECT key FROM chosen)
          AND id <> (SELECT id FROM chosen) AND lease_token IS NULL AND due_at <= present
        FOR UPDATE SKIP LOCKED))
)
UPDATE core_job
SET lease_token = gen_random_uuid(), due_at = lease_end, attempts = attempts + 1
WHERE id = (SELECT id FROM chosen) RETURNING *;
END $$
"""
# Once a transaction. A new row, and no update, so that writers never wait for each other.
RENEW_STAMP = """
CREATE FUNCTION core_renew_stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
IF current_setting('aiops.stamp_renewed', true) = 'yes' THEN RETURN NULL; END IF;
PERFORM set_config('aiops.stamp_renewed', 'yes', true);
DELETE FROM core_configurationstamp WHERE id = ANY(ARRAY(
    SELECT id FROM core_configurationstamp FOR UPDATE SKIP LOCKED));
INSERT INTO core_configurationstamp VALUES (gen_random_uuid());
RETURN NULL;
END $$
"""


class Migration(migrations.Migration):
    dependencies = [("core", "0006_submissions")]

    operations = [
        migrations.CreateModel(
            name="ConfigurationStamp",
            fields=[("id", models.UUIDField(primary_key=True, serialize=False))],
            options={"default_permissions": ()},
        ),
        migrations.RunSQL([RENEW_STAMP], "DROP FUNCTION core_renew_stamp CASCADE"),
        migrations.RunSQL([CLAIM_JOB], "DROP FUNCTION core_claim_job"),
    ]
