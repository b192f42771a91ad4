//! The pages' file names change with their contents, and rustc knows only the old ones.

fn main() {
    // Cargo would build the crate every time for a folder that is missing.
    let has_pages = std::path::Path::new("web/dist").exists();
    println!("cargo::rerun-if-changed={}", if has_pages { "web/dist" } else { "web" });
}
