//! Bytes to text, in whatever encoding an editor or a shell saved them.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::base::diagnostic::unix_lines;

/// How much of a file is looked at to tell what it is.
const SAMPLE: usize = 512;
/// Decoding makes this many copies of a text, at most.
const COPIES: usize = 4;

/// Everything that matters in our files is ASCII, so a wrong guess can only garble a comment.
/// Every line of the result ends in `\n`, whichever ending it had.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    crate::base::host_memory::require(bytes.len().saturating_mul(COPIES));
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (guess(bytes), 0));
    let text = encoding.decode_without_bom_handling(&bytes[mark..]).0;
    // Some tools end a file with a NUL or with DOS's end-of-file mark.
    let text = text.trim_end_matches(['\0', '\x1a']);
    let is_binary = |letter: char| letter.is_ascii_control() && !letter.is_whitespace();
    let all_nul = text.is_empty() && bytes.contains(&0);
    if all_nul || text.chars().take(SAMPLE).filter(|&letter| is_binary(letter)).count() > 4 {
        return Err("it is not a text file".into());
    }
    Ok(unix_lines(text))
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let pairs = bytes[..bytes.len().min(SAMPLE)].chunks_exact(2);
    let mostly_zero =
        |half: usize| 2 * pairs.clone().filter(|pair| pair[half] == 0).count() > pairs.len();
    match (mostly_zero(0), mostly_zero(1)) {
        (false, true) => UTF_16LE,
        (true, false) => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    }
}
