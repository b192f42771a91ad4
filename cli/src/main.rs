#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    kubectl_tenure::main().await
}
