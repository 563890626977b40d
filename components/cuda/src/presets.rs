//! The `PAPI_CUDA_*` presets.

#![forbid(unsafe_code)]

use rpapi_engine::PresetDefinition;
use rpapi_engine::presets::{Preset, Subjects};
use rpapi_formula::Formula;

const HALF: &str = "sm__sass_thread_inst_executed_op_hfma_pred_on";
const SINGLE: &str = "sm__sass_thread_inst_executed_op_ffma_pred_on";
const DOUBLE: &str = "sm__sass_thread_inst_executed_op_dfma_pred_on";
const SHARED: &str = "FP16 and BF16 share a counter, so this counts both";

const fn preset(name: &'static str, description: &'static str) -> Preset {
    Preset {
        name,
        description,
        subjects: Subjects::INSTRUCTION.union(Subjects::FLOAT),
    }
}

/// The presets, in the order of their codes.
pub static PRESETS: [Preset; 6] = [
    preset(
        "PAPI_CUDA_FP16_FMA",
        "GPU half-precision fused multiply-adds",
    ),
    preset("PAPI_CUDA_BF16_FMA", "GPU bfloat16 fused multiply-adds"),
    preset(
        "PAPI_CUDA_FP32_FMA",
        "GPU single-precision fused multiply-adds",
    ),
    preset(
        "PAPI_CUDA_FP64_FMA",
        "GPU double-precision fused multiply-adds",
    ),
    preset(
        "PAPI_CUDA_FP_FMA",
        "GPU fused multiply-adds of any precision",
    ),
    preset(
        "PAPI_CUDA_FP8_OPS",
        "GPU 8-bit floating-point tensor operations",
    ),
];

/// The counters that a preset sums, and its note.
fn counters_of(preset: &str) -> Option<(Vec<&'static str>, &'static str)> {
    Some(match preset.strip_prefix("PAPI_CUDA_")? {
        "FP16_FMA" | "BF16_FMA" => (vec![HALF], SHARED),
        "FP32_FMA" => (vec![SINGLE], ""),
        "FP64_FMA" => (vec![DOUBLE], ""),
        "FP_FMA" => (vec![HALF, SINGLE, DOUBLE], ""),
        "FP8_OPS" => (vec!["sm__ops_path_tensor_src_fp8"], ""),
        _ => return None,
    })
}

/// The names of the events that a preset sums, with its qualifiers, and its note.
pub(crate) fn operands(name: &str) -> Option<(Vec<String>, &'static str)> {
    let (preset, qualifiers) = name.split_at(name.find(':').unwrap_or(name.len()));
    let (counters, note) = counters_of(preset)?;
    // Anything else could become part of the formula.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b":=_-".contains(&byte);
    qualifiers.bytes().all(is_plain).then_some(())?;
    let statistic = match qualifiers.to_ascii_lowercase().contains(":stat=") {
        true => "",
        false => ":stat=sum",
    };
    let operands = counters
        .iter()
        .map(|counter| format!("{counter}{statistic}{qualifiers}"));
    Some((operands.collect(), note))
}

/// A definition is given even if it cannot be counted, since resolving its events then says why.
pub(crate) fn definition(name: &str) -> Option<PresetDefinition> {
    let (operands, note) = operands(name)?;
    let formula = Formula::parse(&operands.join(" + ")).ok()?;
    Some(PresetDefinition::new(formula, note))
}
