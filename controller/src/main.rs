use clap::Parser;

// Each thread has an allocator arena, so a thread a core would make memory grow with the node.
#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    tenure_controller::run(tenure_controller::Flags::parse()).await
}
