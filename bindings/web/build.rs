//! Sets the WebAssembly module's limits.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|target| target == "wasm32") {
        // Past this a run ends with a message, where a browser would end the whole tab.
        println!("cargo::rustc-link-arg=--max-memory={}", 1 << 30);
        // As much as the deepest expression that the assembler allows has on a native thread.
        println!("cargo::rustc-link-arg=-zstack-size={}", 2 << 20);
    }
}
