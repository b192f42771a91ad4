CREATE TABLE tenants (
    name               text PRIMARY KEY,

    -- The latest request. Each one raises the revision, even if it repeats the last.
    desired            text NOT NULL CHECK (desired IN ('Present', 'Absent')),
    spec               jsonb NOT NULL,
    revision           bigint NOT NULL DEFAULT 1,
    outcome            text NOT NULL DEFAULT 'Pending'
                       CHECK (outcome IN ('Pending', 'Stalled', 'Succeeded', 'Failed')),
    failure            text,
    requested_at       timestamptz NOT NULL DEFAULT now(),

    -- How far it has come: told to Temporal, then answered by the API server.
    signalled_revision bigint NOT NULL DEFAULT 0,
    submitted_revision bigint NOT NULL DEFAULT 0,
    -- The last spec that was admitted.
    applied_spec       jsonb,
    -- Why the cluster cannot be reached. While it is set, the status below may be stale.
    retrying           text,

    -- The tenant's status.
    phase              text NOT NULL DEFAULT 'Pending',
    reason             text,
    message            text,
    tenant_id          uuid,
    namespace          text,
    conditions         jsonb NOT NULL DEFAULT '[]',
    services           jsonb NOT NULL DEFAULT '{}',
    observed_at        timestamptz
);

CREATE INDEX tenants_unsignalled ON tenants (name) WHERE signalled_revision < revision;
