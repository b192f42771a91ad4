//! A cluster of one real node: a QEMU guest that runs containerd, the kubelet and kube-proxy.
//!
//! The guest has its own kernel, so this machine's cgroups and firewall stay as they are. The
//! control plane listens on every address, so start it only in a network namespace.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};
use tenure_tests::ca::Ca;
use tenure_tests::kubectl::is_ready;
use tenure_tests::{Cluster, Process, Program, Site, in_repository, tools};

use crate::network_namespace::{ip, require};

/// This side of the link. `boot.sh` has the other.
pub const HOST: &str = "10.200.0.1";
const GUEST: &str = "10.200.0.2";
const PODS: &str = "10.201.0.0/24";
/// The sandbox's Service range, and the API server's address in it.
const SERVICES: &str = "10.96.0.0/16";
const API_SERVICE: &str = "10.96.0.1";

/// The images on the node. `IDLE` sleeps, and has a shell.
pub const TENURE: &str = "localhost/tenure";
pub const IDLE: &str = "localhost/idle:1";

/// What pods need beyond the sandbox's controllers, and the type checker of admission policies.
const CONTROLLERS: &str = "deployment,replicaset,statefulset,job,cronjob,endpointslice,nodelifecycle,\
    persistentvolume-binder,pvc-protection,\
    root-ca-cert-publisher,validatingadmissionpolicy-status-controller";

/// Dropping it ends its processes, and removes its disks.
pub struct Node {
    _processes: [Process; 3],
    pub cluster: Cluster,
}

/// Downloads and builds what [`Node::start`] needs, unless an earlier run has.
pub fn prepare() -> Result<()> {
    ensure!(cfg!(target_arch = "x86_64"), "the node is an x86_64 guest, and so must its image be");
    require(&[
        ("qemu-system-x86_64", "qemu-system-x86"),
        ("mmdebstrap", "mmdebstrap"),
        ("mkfs.ext4", "e2fsprogs"),
    ])?;
    image()?;
    tools::KUBERNETES.prefix()?;
    tools::KUBELET.prefix()?;
    system().map(drop)
}

fn image() -> Result<PathBuf> {
    let archive = std::env::var_os("TENURE_IMAGE");
    Ok(archive.context("TENURE_IMAGE names no archive: run `make field-node`")?.into())
}

/// The folder that `disk.sh` builds.
fn system() -> Result<PathBuf> {
    let script = in_repository("tests/field/node/disk.sh");
    let digest = Sha256::digest(fs::read(&script)?);
    let version: String = digest[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    tools::cached(&format!("node-{version}"), |folder| {
        // Not a Program, since apt may need the user's proxy settings.
        ensure!(Command::new(&script).arg(folder).status()?.success(), "disk.sh failed");
        Ok(())
    })
}

impl Node {
    pub fn start(site: &Arc<Site>) -> Result<Self> {
        ip("tuntap add guest mode tap")?;
        ip(&format!("address add {HOST}/24 dev guest"))?;
        ip("link set guest up")?;
        for range in [PODS, SERVICES] {
            ip(&format!("route add {range} via {GUEST}"))?;
        }
        let cluster = control_plane(site)?;
        let controller = |program| -> Result<Program> {
            Ok(Program::new(tools::KUBERNETES.bin(program)?)
                .flag("--kubeconfig", cluster.kubeconfig())
                .args(["--leader-elect=false", "--secure-port=0"]))
        };
        let workloads = controller("kube-controller-manager")?
            .flag("--controllers", CONTROLLERS)
            .flag("--root-ca-file", site.ca_file())
            .arg("--use-service-account-credentials")
            // A slow guest is not a lost node.
            .arg("--node-monitor-grace-period=10m");
        let workloads = site.spawn("workload-controllers", workloads)?;
        let scheduler = site.spawn("kube-scheduler", controller("kube-scheduler")?)?;
        let qemu = site.spawn("node", qemu(site, &second_disk(site, &cluster)?)?)?;
        qemu.wait_until(|| {
            let node = cluster.kubectl().try_get("node node")?;
            ensure!(
                is_ready(&node) && node["spec"]["taints"].is_null(),
                "{}",
                node["status"]["conditions"]
            );
            Ok(())
        })?;
        Ok(Self { _processes: [qemu, scheduler, workloads], cluster })
    }
}

/// The sandbox's, made reachable from the guest. A later flag replaces an earlier one, or extends
/// its list.
fn control_plane(site: &Arc<Site>) -> Result<Cluster> {
    let identity = Ca::sandbox().server(&[HOST, API_SERVICE])?;
    let (certificate, key) = site.write_identity("reachable", &identity)?;
    let flags = [
        "--bind-address=0.0.0.0".into(),
        format!("--advertise-address={HOST}"),
        "--endpoint-reconciler-type=lease".into(),
        "--authorization-mode=Node".into(),
        format!("--tls-cert-file={}", certificate.display()),
        format!("--tls-private-key-file={}", key.display()),
    ];
    Cluster::start_version(site, tools::KUBERNETES, &flags)
}

/// What the guest finds in `/mnt`: its programs, credentials and images.
fn second_disk(site: &Site, cluster: &Cluster) -> Result<PathBuf> {
    let files = site.data_dir("guest")?;
    fs::copy(in_repository("tests/field/node/boot.sh"), files.join("boot.sh"))?;
    fs::copy(site.ca_file(), files.join("ca.crt"))?;
    fs::copy(image()?, files.join("tenure.tar")).context("read TENURE_IMAGE")?;
    idle_image(site, &files.join("idle.tar"))?;
    for (program, user, group) in [
        ("kubelet", "system:node:node", Some("system:nodes")),
        ("kube-proxy", "system:kube-proxy", None),
    ] {
        fs::copy(tools::KUBELET.bin(program)?, files.join(program))?;
        let identity = Ca::sandbox().client(user, group)?;
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "node",
            "contexts": [{"name": "node", "context": {"cluster": "node", "user": "node"}}],
            "clusters": [{"name": "node", "cluster": {
                "server": cluster.url().replace("127.0.0.1", HOST),
                "certificate-authority": "ca.crt",
            }}],
            "users": [{"name": "node", "user": {
                "client-certificate-data": BASE64_STANDARD.encode(identity.certificate),
                "client-key-data": BASE64_STANDARD.encode(identity.key),
            }}],
        });
        fs::write(files.join(format!("{program}.kubeconfig")), kubeconfig.to_string())?;
    }
    let disk = site.data_dir("disks")?.join("second.img");
    Program::new("mkfs.ext4").args(["-q", "-d"]).arg(files).arg(&disk).arg("1G").run()?;
    Ok(disk)
}

/// Also stands for the pause image, which would have to be pulled.
fn idle_image(site: &Site, archive: &Path) -> Result<()> {
    let root = site.data_dir("idle")?.join("root");
    Program::new("install")
        .arg("-D")
        .args([system()?.join("busybox"), root.join("bin/busybox")])
        .run()?;
    let settings = json!({"User": "65535:65535", "Cmd": ["/bin/busybox", "sleep", "1000000"]});
    let settings = site.write("idle.json", settings.to_string())?;
    let pack = Program::new(in_repository("image/archive.sh"));
    pack.args([root, settings]).arg("1").arg(archive).run().map(drop)
}

fn qemu(site: &Site, second_disk: &Path) -> Result<Program> {
    let system = system()?;
    let drive = |file: &Path| format!("file={},format=raw,if=virtio,snapshot=on", file.display());
    // With no IPv6 in the kernel, the pods also show that `[::]` falls back to IPv4. With
    // `norandmaps`, QEMU need not translate a program's code again each time that it starts.
    let kernel_flags = "root=/dev/vda rw init=/sbin/start-node console=ttyS0 quiet panic=-1 \
                        net.ifnames=0 ipv6.disable=1 norandmaps mitigations=off init_on_alloc=0";
    Ok(Program::new("qemu-system-x86_64")
        // One plain CPU: newer instructions are slow to emulate, and two CPUs wait for each other.
        .args(["-accel", "tcg", "-cpu", "Nehalem", "-smp", "1", "-m", "3G"])
        .args(["-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"])
        .args(["-append", kernel_flags])
        .arg("-kernel")
        .arg(system.join("kernel"))
        .arg("-initrd")
        .arg(system.join("initrd"))
        .args(["-drive", &drive(&system.join("disk.img")), "-drive", &drive(second_disk)])
        .args(["-netdev", "tap,id=link,ifname=guest,script=no,downscript=no"])
        .args(["-device", "virtio-net-pci,netdev=link,romfile="])
        // Where the guest's writes go.
        .env("TMPDIR", site.data_dir("disks")?))
}
