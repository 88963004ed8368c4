//! When a value counts as the same as the GPU's.

/// All zeros asks for the same bits.
#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(default)]
pub struct Tolerance {
    pub rtol: f64,
    pub atol: f64,
}

/// Little-endian elements of `size` bytes each.
pub fn elements(bytes: &[u8], size: usize) -> Vec<u64> {
    bytes
        .chunks(size)
        .map(|element| element.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)))
        .collect()
}

fn half(bits: u64) -> f64 {
    let exponent = (bits >> 10 & 31) as i32;
    let fraction = (bits & 1023) as f64;
    let magnitude = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits & 0x8000 == 0 { magnitude } else { -magnitude }
}

/// The same bits, or both NaN, or floats within the tolerance.
pub fn agree(ty: &str, got: u64, wanted: u64, tolerance: Tolerance) -> bool {
    if let Some(element) = ty.strip_suffix("x2") {
        return [0, 16].iter().all(|shift| {
            agree(element, got >> shift & 0xffff, wanted >> shift & 0xffff, tolerance)
        });
    }
    let float: fn(u64) -> f64 = match ty {
        "f16" => half,
        "bf16" => |bits| f32::from_bits((bits as u32) << 16).into(),
        "f32" => |bits| f32::from_bits(bits as u32).into(),
        "f64" => f64::from_bits,
        _ => return got == wanted,
    };
    let a = float(got);
    let b = float(wanted);
    let is_close = b.is_finite() && (a - b).abs() <= tolerance.atol + tolerance.rtol * b.abs();
    got == wanted || (a.is_nan() && b.is_nan()) || (tolerance != Tolerance::default() && is_close)
}
