fn main() -> anyhow::Result<()> {
    for (path, content) in tenure_manifests::generated()? {
        std::fs::write(path, content)?;
    }
    Ok(())
}
