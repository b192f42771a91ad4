//! Ending a tenant's login, or its earlier password, together with the sessions that it opened.
//!
//! CloudNativePG ends no session, and a session outlives its password and can set it again. With
//! `pg_signal_backend` the catalog login ends them. Without it only the role itself may, so Tenure
//! logs in under a password that the tenant does not have, which an open session can prevent.

use tenure_shared::names;

use super::{
    cnpg::SHORT_WAIT,
    halt::Halt,
    postgres::{Login, Session},
    run::Run,
    specs::{self, RoleState},
};
use crate::providers::secret::TenantSecret;

impl Run<'_> {
    /// Deletes the tenant's Secret and locks the role. Neither waits for the other to succeed.
    pub async fn withdraw(&mut self) -> Result<(), Halt> {
        let deleted = TenantSecret::withdraw(self.job, names::DATABASE_SECRET).await;
        self.lock_out().await?;
        Ok(deleted?)
    }

    /// Leaves the role, if it is the tenant's, with no login and no session.
    pub async fn lock_out(&mut self) -> Result<(), Halt> {
        let Some(role) = self.our_role().cloned() else { return Ok(()) };
        // The object is the last to go, so without it no lock-out is half done.
        if !role.has_access() && self.cnpg.role.ours().is_none() {
            return Ok(());
        }
        let is_open = role.login || self.cnpg.role.allows_login();
        if self.abilities.can_signal {
            if is_open {
                self.turn_login_off(role.has_sessions).await?;
            }
            self.session.end_sessions_of(&self.name).await?;
        } else {
            if is_open && !role.has_sessions {
                self.turn_login_off(false).await?;
            }
            if !self.session.sessions_of(&self.name).await?.is_empty() {
                self.lock_out_as_tenant().await?;
            }
        }
        self.reread_catalog().await?;
        match self.our_role() {
            Some(role) if role.has_access() => Err(self.again()),
            _ => Ok(()),
        }
    }

    async fn turn_login_off(&mut self, end_sessions: bool) -> Result<(), Halt> {
        let (session, name) = (self.session.clone(), self.name.clone());
        // A session's own `ALTER ROLE` makes CloudNativePG's wait, and fail once it commits.
        tokio::select! {
            locked = self.change_role(RoleState::Locked, SHORT_WAIT) => locked,
            never = session.keep_ending(&name), if end_sessions => match never {},
        }
    }

    async fn lock_out_as_tenant(&mut self) -> Result<(), Halt> {
        let session = self.force_session(&self.teardown_password.clone(), SHORT_WAIT).await?;
        // Before, so that none is in CloudNativePG's way, and after, when there can be no new one.
        session.end_sessions_of(&self.name).await?;
        self.set_role(RoleState::Locked, self.long_wait()).await?;
        session.end_sessions_of(&self.name).await?;
        let own = session.pid().await?;
        drop(session);
        Ok(self.session.wait_ended(&[own]).await?)
    }

    /// [`open_role`](Self::open_role), after which no session of an earlier password is left.
    ///
    /// None of those knows the new password, so if it still works once they have ended, none of
    /// them has set another.
    pub async fn rotate(&mut self, limit: i32, password: &str) -> Result<Option<Session>, Halt> {
        if self.abilities.can_signal {
            // An earlier run may have come as far as locking it.
            let is_locked = self.cnpg.role.ours().is_some()
                && !self.cnpg.role.allows_login()
                && self.our_role().is_some();
            if is_locked || !self.rotate_while_open(limit, password).await? {
                self.lock_out().await?;
            }
            return self.open_role(limit, password, SHORT_WAIT).await;
        }
        let session = match self.open_role(limit, password, SHORT_WAIT).await? {
            Some(session) => session,
            None => self.force_session(password, self.long_wait()).await?,
        };
        session.end_sessions_of(&self.name).await?;
        match self.log_in(password).await? {
            Login::Refused(why) => Err(self.refused(&why)),
            Login::Open(_) | Login::Full => Ok(Some(session)),
        }
    }

    /// Gives false if the role's sessions have got in the way. Only then is it worth locking the
    /// role, during which the new password does not work either.
    async fn rotate_while_open(&mut self, limit: i32, password: &str) -> Result<bool, Halt> {
        let had_sessions = self.our_role().is_some_and(|role| role.has_sessions);
        let is_set = self.our_role().is_some_and(|role| role.login)
            && matches!(self.log_in(password).await, Ok(Login::Open(_) | Login::Full));
        if !is_set && let Err(halt) = self.set_password(limit, password, SHORT_WAIT).await {
            let is_resisted = self.cnpg.role.ours().is_some_and(specs::has_lost_a_race)
                || self.blockers().await?.iter().any(|blocker| blocker.role == self.name);
            return if is_resisted && self.our_role().is_some() { Ok(false) } else { Err(halt) };
        }
        if self.our_role().is_none() {
            return Err(self.unmet("the catalog does not show its role; check database.host"));
        }
        let has_ended_any = self.session.end_sessions_of(&self.name).await?;
        match self.log_in(password).await? {
            Login::Refused(_) if had_sessions || has_ended_any => Ok(false),
            Login::Refused(why) => Err(self.refused(&why)),
            Login::Open(_) | Login::Full => Ok(true),
        }
    }
}
