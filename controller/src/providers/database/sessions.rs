//! Finding and ending other sessions. A role may end its own; with `pg_signal_backend`, a login may
//! end those of every role but a superuser.

use std::{convert::Infallible, time::Duration};

use tenure_shared::{plan::Failure, reason::Reason, violation::some_of};
use tokio::time::{Instant, sleep};

use super::postgres::{Abilities, Session};

const POLL: Duration = Duration::from_millis(20);
/// An ordinary login is complete long before this.
const STALLED_AFTER: Duration = Duration::from_secs(2);

const OF_ROLE: &str =
    "SELECT pid, $1 FROM pg_stat_activity WHERE usename = $1 AND pid <> pg_backend_pid()";

/// From authentication until `pg_stat_activity` shows its role, a login shows only by this lock.
const LOGGING_IN: &str = "
    SELECT pid, $1 FROM pg_locks
    WHERE classid = 'pg_database'::regclass AND mode = 'RowExclusiveLock' AND pid IS NOT NULL
      AND pid NOT IN (SELECT pid FROM pg_stat_activity WHERE usesysid IS NOT NULL)";

const GUESTS: &str = "
    SELECT pid, usename::text FROM pg_stat_activity
    WHERE datname = $1 AND starts_with(shobj_description(usesysid, 'pg_authid'), $2)";

/// CloudNativePG works as a superuser in `postgres`. A prepared transaction blocks as process 0.
const BLOCKERS: &str = "
    SELECT pid, rolname::text
    FROM (SELECT pid, usename FROM pg_stat_activity UNION SELECT 0, owner FROM pg_prepared_xacts) s
    JOIN pg_roles r ON rolname = usename
    WHERE starts_with(shobj_description(r.oid, 'pg_authid'), $1) AND pid IN (
        SELECT unnest(pg_blocking_pids(pid))
        FROM pg_stat_activity JOIN pg_roles w ON w.oid = usesysid
        WHERE rolsuper AND datname = 'postgres')
    ORDER BY 1, 2";

#[derive(Clone, Debug, PartialEq)]
pub struct Backend {
    pub pid: i32,
    pub role: String,
}

impl Backend {
    pub fn is_prepared_transaction(&self) -> bool {
        self.pid == 0
    }
}

impl Session {
    async fn backends(&self, query: &str, parameters: &[&str]) -> Result<Vec<Backend>, Failure> {
        self.select(query, parameters, |row| {
            Ok(Backend { pid: row.try_get(0)?, role: row.try_get(1)? })
        })
        .await
    }

    /// The role's other sessions, and every login that has stalled: with `post_auth_delay` a client
    /// can wait out a lock-out unseen, and nothing says whose login it is.
    pub async fn sessions_of(&self, role: &str) -> Result<Vec<Backend>, Failure> {
        let (mut found, began) = (self.backends(LOGGING_IN, &[role]).await?, Instant::now());
        while !found.is_empty() && began.elapsed() < STALLED_AFTER {
            sleep(POLL * 2).await;
            let still = self.backends(LOGGING_IN, &[role]).await?;
            found.retain(|login| still.contains(login));
        }
        found.extend(self.backends(OF_ROLE, &[role]).await?);
        Ok(found)
    }

    /// The sessions in `database` of roles whose comment begins with `marked`.
    pub async fn guests(&self, database: &str, marked: &str) -> Result<Vec<Backend>, Failure> {
        self.backends(GUESTS, &[database, marked]).await
    }

    /// What CloudNativePG waits for, of roles whose comment begins with `marked`.
    pub async fn blockers(&self, marked: &str) -> Result<Vec<Backend>, Failure> {
        self.backends(BLOCKERS, &[marked]).await
    }

    /// Returns once those that this session may end have ended.
    pub async fn end(&self, backends: &[Backend]) -> Result<(), Failure> {
        let mut signalled = Vec::new();
        for Backend { pid, role } in backends {
            signalled.extend(self.signal(*pid, role).await?.then_some(*pid));
        }
        self.wait_ended(&signalled).await
    }

    /// Gives whether there were any.
    pub async fn end_sessions_of(&self, role: &str) -> Result<bool, Failure> {
        let found = self.sessions_of(role).await?;
        self.end(&found).await.map(|()| !found.is_empty())
    }

    /// Ends the role's sessions as fast as they come, until the future is dropped.
    pub async fn keep_ending(&self, role: &str) -> Infallible {
        loop {
            // A failure shows when the caller ends the sessions for the last time.
            for Backend { pid, role } in self.backends(OF_ROLE, &[role]).await.unwrap_or_default() {
                let _ = self.signal(pid, &role).await;
            }
            sleep(POLL).await;
        }
    }
}

/// Names the blockers that Tenure cannot end, with the remedy.
pub fn blocked_by(blockers: &[Backend], abilities: &Abilities) -> Option<Failure> {
    let (prepared, live): (Vec<_>, Vec<_>) =
        blockers.iter().partition(|it| it.is_prepared_transaction());
    let message = match live.first().filter(|_| !abilities.can_signal) {
        Some(Backend { pid, role }) => format!(
            "session {pid} of role {role} holds a lock that CloudNativePG waits for; {}",
            remedy(role, abilities)
        ),
        None if prepared.is_empty() => return None,
        None => format!(
            "a prepared transaction of role {} holds a lock that CloudNativePG waits for; find it \
             in pg_prepared_xacts, and as a superuser run ROLLBACK PREPARED",
            some_of(prepared.iter().map(|it| &it.role), " or ")
        ),
    };
    Some(Failure::needs_admin(Reason::BlockedBySession, message))
}

/// For sessions that Tenure has no way to end.
pub fn remedy(role: &str, abilities: &Abilities) -> String {
    format!(
        "as a superuser, end the sessions of {role} with pg_terminate_backend, or let Tenure do \
         so: GRANT pg_signal_backend TO {}",
        abilities.login
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_tenure_cannot_end_is_reported() {
        let says = |pids: &[i32], can_signal| {
            let blockers =
                Vec::from_iter(pids.iter().map(|&pid| Backend { pid, role: "a".into() }));
            let abilities = Abilities { can_signal, ..Abilities::default() };
            blocked_by(&blockers, &abilities).map(|failure| failure.message)
        };
        assert_eq!((says(&[], false), says(&[41], true)), (None, None));
        assert!(says(&[41], false).unwrap().starts_with("session 41 of role a"));
        assert!(says(&[0, 41], true).unwrap().starts_with("a prepared transaction of role a"));
    }
}
