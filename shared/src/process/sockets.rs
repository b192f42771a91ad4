//! The sockets that serve one address. `[::]` gets IPv4 too, however the host is set up.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use tokio::net::{TcpListener, TcpStream};

pub(super) struct Sockets {
    pub(super) first: TcpListener,
    /// Only where `net.ipv6.bindv6only` keeps IPv4 from the first.
    ipv4: Option<TcpListener>,
}

impl Sockets {
    pub(super) async fn bind(address: SocketAddr) -> io::Result<Self> {
        let bound = TcpListener::bind(address).await;
        if address.ip() != Ipv6Addr::UNSPECIFIED {
            return Ok(Self { first: bound?, ipv4: None });
        }
        let bind_ipv4 = |port| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port));
        let socket = match bound {
            Ok(socket) => socket.into_std()?,
            // The port is the trouble, and serving half of it would hide that.
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
            Err(error) => {
                tracing::info!(%address, %error, "IPv6 is unavailable; listening on IPv4 alone");
                return Ok(Self { first: bind_ipv4(address.port()).await?, ipv4: None });
            }
        };
        #[expect(deprecated, reason = "only setting the option is futile after the bind")]
        let ipv4 = match socket.only_v6()? {
            true => Some(bind_ipv4(socket.local_addr()?.port()).await?),
            false => None,
        };
        Ok(Self { first: TcpListener::from_std(socket)?, ipv4 })
    }

    pub(super) async fn accept(&self) -> io::Result<TcpStream> {
        let accepted = match &self.ipv4 {
            None => self.first.accept().await,
            Some(ipv4) => tokio::select! {
                accepted = self.first.accept() => accepted,
                accepted = ipv4.accept() => accepted,
            },
        };
        Ok(accepted?.0)
    }
}
