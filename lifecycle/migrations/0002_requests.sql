-- Who asked for what, when, and what came of it. Entries are never removed.
CREATE TABLE requests (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name         text NOT NULL,
    -- With requested_at, the tenant's row as this request left it. Null for a change of people.
    revision     bigint,
    kind         text NOT NULL,
    requested_by text,
    requested_at timestamptz NOT NULL DEFAULT now(),
    changes      jsonb NOT NULL DEFAULT '[]',

    -- What the worker needs beside the row. They are kept here so that a client which knows
    -- nothing of them cannot leave an earlier request's in force.
    action       jsonb,
    based_on     jsonb,

    submitted_at timestamptz,
    finished_at  timestamptz,
    outcome      text NOT NULL DEFAULT 'Pending'
                 CHECK (outcome IN ('Pending', 'Stalled', 'Succeeded', 'Failed', 'Replaced')),
    failure      text,
    detail       text
);

CREATE INDEX requests_of_tenant ON requests (name, id);
CREATE INDEX requests_open ON requests (id) WHERE outcome IN ('Pending', 'Failed');

-- Of earlier requests, only each tenant's last is known, and not who made it.
INSERT INTO requests (name, revision, kind, requested_at, submitted_at, outcome, failure)
SELECT name, revision,
       CASE WHEN desired = 'Absent' THEN 'Delete' WHEN revision = 1 THEN 'Create' ELSE 'Update' END,
       requested_at, CASE WHEN submitted_revision = revision THEN requested_at END, outcome, failure
FROM tenants ORDER BY requested_at;
