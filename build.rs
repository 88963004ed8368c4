//! Generates the parser.

fn main() {
    // The examples are embedded in the binary.
    println!("cargo:rerun-if-changed=programs");
    lalrpop::Configuration::new()
        .emit_rerun_directives(true)
        .use_cargo_dir_conventions()
        .process()
        .expect("the grammar is valid");
}
