//! A real Keycloak.
//!
//! Its build step and its first start, which creates the schema and imports the realm, are run
//! once, in the tool cache. Each sandbox starts from a copy of the resulting database.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::password;
use super::realm::{self, Realm};
use crate::ca::{Ca, http_get};
use crate::tools::{self, Tool};
use crate::{Process, Program, Site};

const VERSION: &str = "26.7.3";
const JDK: Tool = Tool::new("openjdk", "21");
const MAVEN: Tool = Tool::new("maven", "3.9.16");
pub const REALM: &str = "tenure";

/// Without the optimizing compiler it starts on about half the CPU time.
const JVM: &[&str] = &[
    "-Xms384m",
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.util.logging.manager=org.jboss.logmanager.LogManager",
    "-Djava.util.concurrent.ForkJoinPool.common.threadFactory=\
     io.quarkus.bootstrap.forkjoin.QuarkusForkJoinWorkerThreadFactory",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    "--add-opens=java.base/java.util.concurrent=ALL-UNNAMED",
    "--add-opens=java.base/java.security=ALL-UNNAMED",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
];

pub struct Keycloak {
    process: Process,
    port: u16,
    realm: Realm,
}

impl Keycloak {
    /// Fetches and builds the distribution, unless the cache has it.
    pub fn install() -> Result<PathBuf> {
        tools::cached(&format!("keycloak-{VERSION}"), |home| {
            download(home)?;
            command(home, home)?.args(["build", "--db=dev-file"]).run()?;
            Ok(())
        })
    }

    pub fn start(site: &Arc<Site>) -> Result<Self> {
        let distribution = Self::install()?;
        let seed = seed(site, &distribution)?;
        let home = site.data_dir("keycloak")?;
        copy_database(&seed, &home)?;
        let port = site.port()?;
        let url = format!("https://127.0.0.1:{port}");
        let (certificate, key) = site.write_identity("keycloak", &Ca::sandbox().server(&[])?)?;
        let program = server(&distribution, &home, &url)?
            .flag("--https-port", port.to_string())
            .flag("--https-certificate-file", certificate)
            .flag("--https-certificate-key-file", key);
        let password = fs::read_to_string(seed.join("password"))?;
        let secret = fs::read_to_string(seed.join("client-secret"))?;
        Ok(Self {
            process: site.spawn("keycloak", program)?,
            port,
            realm: Realm::at(&url, REALM, &password, &secret)?,
        })
    }

    pub fn wait_ready(&self) -> Result<()> {
        let issuer = self.realm.issuer();
        self.process.wait_until(|| http_get(&issuer).map(drop))
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The realm that the API server trusts and the chart is pointed at.
    pub fn realm(&self) -> &Realm {
        &self.realm
    }
}

fn download(home: &Path) -> Result<()> {
    fs::create_dir_all(home)?;
    let has_maven = Command::new("mvn").arg("--version").output();
    // Maven keeps the user's environment, where mirrors and proxies are set.
    let mut maven = if has_maven.is_ok_and(|output| output.status.success()) {
        Command::new("mvn")
    } else {
        let mut maven = Command::new(MAVEN.bin("mvn")?);
        maven.env("JAVA_HOME", JDK.prefix()?.join("lib/jvm"));
        maven
    };
    let artifact = format!("org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz");
    let output = maven
        .args(["--batch-mode", "--quiet", "dependency:copy"])
        .arg(format!("-Dartifact={artifact}"))
        .arg(format!("-DoutputDirectory={}", home.display()))
        .current_dir(home)
        .output()?;
    ensure!(
        output.status.success(),
        "Maven could not fetch {artifact}: {}",
        String::from_utf8_lossy(&output.stdout)
    );
    let archive = home.join(format!("keycloak-quarkus-dist-{VERSION}.tar.gz"));
    let unpack = Program::new("tar").args(["--strip-components=1", "-xzf"]);
    unpack.arg(&archive).current_dir(home).run()?;
    Ok(fs::remove_file(archive)?)
}

/// The `java` on PATH if it is 17 or later, or else conda-forge's.
fn java() -> Result<PathBuf> {
    let version = Program::new("java").arg("--version").run().unwrap_or_default();
    let major = version.split([' ', '.']).nth(1).and_then(|n| n.parse().ok());
    match major {
        Some(17_u32..) => Ok("java".into()),
        _ => JDK.bin("java"),
    }
}

/// What `kc.sh` runs, but with a home apart from the distribution, which sandboxes share.
fn command(distribution: &Path, home: &Path) -> Result<Program> {
    Ok(Program::new(java()?)
        .args(JVM)
        .flag("-Dkc.home.dir", home)
        .flag("-Djboss.server.config.dir", home.join("conf"))
        .arg("-cp")
        .arg(distribution.join("lib/quarkus-run.jar"))
        .arg("io.quarkus.bootstrap.runner.QuarkusEntryPoint"))
}

fn server(distribution: &Path, home: &Path, url: &str) -> Result<Program> {
    for folder in ["conf", "lib", "providers", "themes"] {
        std::os::unix::fs::symlink(distribution.join(folder), home.join(folder))?;
    }
    Ok(command(distribution, home)?
        .args(["start", "--optimized", "--cache=local"])
        .flag("--http-host", "127.0.0.1")
        .flag("--hostname", url))
}

/// A cache folder with a database that holds the admin and the realm, and their passwords.
fn seed(site: &Arc<Site>, distribution: &Path) -> Result<PathBuf> {
    let digest = Sha256::digest(realm::DEFINITION);
    let digest: String = digest[..4].iter().map(|b| format!("{b:02x}")).collect();
    tools::cached(&format!("keycloak-{VERSION}-realm-{digest}"), |seed| {
        let home = site.data_dir("keycloak-first-start")?;
        let (port, admin_password) = (site.port()?, password());
        let url = format!("http://127.0.0.1:{port}");
        let program = server(distribution, &home, &url)?
            .arg("--http-enabled=true")
            .flag("--http-port", port.to_string())
            .env("KC_BOOTSTRAP_ADMIN_USERNAME", realm::ADMIN)
            .env("KC_BOOTSTRAP_ADMIN_PASSWORD", &admin_password);
        let process = site.spawn("keycloak-first-start", program)?;
        let master = Realm::at(&url, "master", &admin_password, "")?;
        process.wait_until(|| master.get("").map(drop))?;
        let realm = master.import(REALM)?;
        realm.put_ids_in_organization_claim()?;
        process.stop()?;
        copy_database(&home, seed)?;
        fs::set_permissions(seed, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        fs::write(seed.join("password"), admin_password)?;
        Ok(fs::write(seed.join("client-secret"), realm.client_secret())?)
    })
}

fn copy_database(from: &Path, to: &Path) -> Result<()> {
    const FILE: &str = "data/h2/keycloakdb.mv.db";
    fs::create_dir_all(to.join("data/h2"))?;
    fs::copy(from.join(FILE), to.join(FILE)).context("copy Keycloak's database")?;
    Ok(())
}
