//! The two promises: what was written against a release, or stored with it, keeps working.
//!
//! The files in `released/` were made with that release. Add to them, and never update them.

#[path = "released/v0_1/client.rs"]
mod client_of_0_1;

use std::fs::read_to_string;

use serde_json::Value;

use crate::harness::{Folder, repository};

const FOLDER: &str = "tests/released/v0_1";

/// Objects may have gained fields, and the elapsed time differs.
#[track_caller]
fn assert_covers(now: &Value, stored: &Value, path: &str) {
    match (now, stored) {
        (Value::Object(now), Value::Object(stored)) => {
            for (key, stored) in stored {
                let now = now.get(key).unwrap_or_else(|| panic!("{path}.{key} is gone"));
                if key != "seconds" {
                    assert_covers(now, stored, &format!("{path}.{key}"));
                }
            }
        }
        (Value::Array(now), Value::Array(stored)) if now.len() == stored.len() => {
            now.iter().zip(stored).for_each(|(now, stored)| assert_covers(now, stored, path));
        }
        _ => assert_eq!(now, stored, "{path}"),
    }
}

#[test]
fn commands_print_what_they_printed() {
    let folder = Folder::with(&[]);
    let stored = |name: &str| read_to_string(repository(FOLDER).join(name)).unwrap();
    for line in stored("commands.txt").lines() {
        let (name, command) = line.split_once(": ").unwrap();
        let mut warpstep = folder.command(&command.split(' ').collect::<Vec<_>>());
        let output = warpstep.current_dir(repository(FOLDER)).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        if name.ends_with(".json") {
            let [now, stored] =
                [printed, stored(name)].map(|it| serde_json::from_str(&it).unwrap());
            assert_covers(&now, &stored, name);
        } else {
            assert_eq!(printed, stored(name), "{command}");
        }
    }
}

#[test]
fn stored_snapshots_still_pass() {
    for name in ["nested-if", "calls"] {
        let program = repository(FOLDER).join(format!("{name}.sasm"));
        Folder::with(&[]).run(&["test", program.to_str().unwrap()]).exits(0).says("trace");
    }
}
