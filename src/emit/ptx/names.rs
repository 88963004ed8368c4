//! Identifiers that are valid in PTX and never clash. Those that start with `$` are the printer's.

use rustc_hash::FxHashMap;

/// What PTX or its runtime defines. A trailing number, as in `%pm3`, is not compared.
const RESERVED: &str = "WARP_SZ vprintf __assertfail function_name inlined_at \
    %tid %ntid %ctaid %nctaid %laneid %warpid %nwarpid %smid %nsmid %gridid %clock %clock_hi %pm \
    %envreg %globaltimer %globaltimer_lo %globaltimer_hi %clusterid %nclusterid %cluster_ctaid \
    %cluster_nctaid %cluster_ctarank %cluster_nctarank %is_explicit_cluster %aggr_smem_size \
    %total_smem_size %dynamic_smem_size %current_graph_exec %lanemask_eq %lanemask_lt \
    %lanemask_le %lanemask_gt %lanemask_ge";

/// Each name that is taken, with the last suffix tried for it.
#[derive(Default)]
pub struct Names(FxHashMap<String, u32>);

impl Names {
    /// For a function or variable.
    pub fn unique(&mut self, wanted: &str) -> String {
        let name = wanted.replace(['.', '$', '%'], "_");
        self.claim(if name == "_" { "__".into() } else { name })
    }

    pub fn register(&mut self, wanted: &str) -> String {
        self.claim(format!("%{}", wanted.trim_start_matches('%').replace('.', "_")))
    }

    pub fn label(&mut self, wanted: &str) -> String {
        let wanted = wanted.strip_prefix("$L_").unwrap_or(wanted);
        self.claim(format!("$L_{}", wanted.replace(['.', '%'], "_")))
    }

    fn claim(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while self.0.contains_key(&name) || is_reserved(&name) {
            let suffix = self.0.entry(wanted.clone()).or_default();
            *suffix += 1;
            name = format!("{wanted}_{suffix}");
        }
        self.0.insert(name.clone(), 0);
        name
    }
}

fn is_reserved(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    RESERVED.split(' ').any(|reserved| reserved == stem)
}

pub fn string(number: usize) -> String {
    format!("$string{number}")
}
