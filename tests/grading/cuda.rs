//! Submissions in CUDA C. These tests need nvcc.

use crate::harness::{Folder, Ran, has_tool, repository};

const SECRET: &str = "__global__ void one(unsigned *out) { *out = 4242; } // TOP SECRET";
const GRADER: &str = ".include \"solution.cu\" as student;
    .buffer out = u32[1] fill 0; .launch student.one<<<1, 1>>>(out); .expect out = 4242, hidden;";

#[test]
fn the_worked_assignment_has_one() {
    if !has_tool("nvcc") {
        return;
    }
    let [grader, mine] = ["grader.sasm", "submissions/in-cuda.cu"]
        .map(|name| repository("programs/assignment").join(name));
    let arguments = ["test", grader.to_str().unwrap(), "--submissions", mine.to_str().unwrap()];
    let folder = Folder::with(&[]);
    folder.run(&arguments).exits(1).says("8 of 10 points").says("divergent_branches is");
    // That is not the student's fault.
    Ran::from(folder.command(&arguments).env("PATH", "").output().unwrap())
        .exits(2)
        .says("cannot find nvcc");
}

#[test]
fn nothing_of_another_file_gets_into_its_code_or_its_errors() {
    if !has_tool("nvcc") {
        return;
    }
    let folder = Folder::with(&[("grader.sasm", GRADER), ("solution.cu", SECRET)]);
    let secret = folder.path("solution.cu").display().to_string();
    let cheats = [
        "#include \"../solution.cu\"".to_owned(),
        "#include <solution.cu>".into(),
        format!("#include \"{secret}\""),
        format!("%:inc\\\nlude </usr/include/../..{secret}>\n#error stop"),
        format!("#define HASH #\nHASH include \"{secret}\""),
        format!("#line 1 \"{secret}\"\n#error stop"),
        format!("__global__ void one(unsigned *) {{ asm(\".include \\\"{secret}\\\";\"); }}"),
    ];
    cheats
        .iter()
        .enumerate()
        .for_each(|(at, cheat)| folder.write(&format!("class/{at}.cu"), cheat));
    let honest =
        "#include <cstdio>\nnamespace hw { __global__ void one(unsigned *out) { out[0] = 4242; } }";
    folder.write("class/honest.cu", honest);
    folder.write("class/slip.cu", "\n__global__ void one(unsigned *out) { *out = x; }");

    let ran = folder.run_line("test grader.sasm -I . --submissions class").exits(1);
    let ran =
        ran.says("ok      class/honest.cu").says("1 passed, 8 failed").says("class/slip.cu:2");
    assert_eq!(ran.stdout.matches("only the compiler's own headers").count(), 4, "{}", ran.said());
    ran.says("\"x\" is undefined").never_says("SECRET").never_says("4242");
}
