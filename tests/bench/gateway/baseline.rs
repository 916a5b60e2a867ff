//! Compares two builds of toolgate. They take turns, so that a machine whose speed drifts slows both.

use crate::case::{Case, Gateway, Size};
use crate::cpu;
use crate::process::Process;
use crate::rig::{CONNECTIONS, Rig, finish, spent, warm_up};

pub const VARIABLE: &str = "TOOLGATE_BASELINE";
const PAIRS: usize = 15;

pub async fn print(keys: &[&str], sizes: &[Size]) {
    println!("| Row | Size | Baseline, µs | This build, µs | Median ratio (quartiles) |");
    println!("|---|---|--:|--:|--:|");
    for &key in keys {
        let Some(case) = cpu::case(key).filter(|it| it.gateway == Gateway::Toolgate) else {
            continue;
        };
        let mut rigs =
            [Rig::start(Case { binary: VARIABLE, ..case }).await, Rig::start(case).await];
        for &size in sizes {
            let pairs = measure(&mut rigs, size).await;
            let [_, old, _] = quartiles(pairs.iter().map(|[old, _]| *old));
            let [_, new, _] = quartiles(pairs.iter().map(|[_, new]| *new));
            let [low, ratio, high] = quartiles(pairs.iter().map(|[old, new]| new / old));
            let name = size.name;
            println!(
                "| {key} | {name} | {old:.1} | {new:.1} | {ratio:.2} ({low:.2} to {high:.2}) |"
            );
        }
    }
}

/// Returns the microseconds that a call cost each build, in each pair of rounds.
async fn measure(rigs: &mut [Rig; 2], size: Size) -> [[f64; 2]; PAIRS] {
    let mut loads = Vec::new();
    for rig in rigs {
        if rig.case.users > 1 {
            rig.log_everyone_in().await;
        }
        let wrk = rig.wrk(size, CONNECTIONS).await;
        let make = async move |_: &mut Process, calls| finish(wrk(calls)).await;
        let calls = warm_up(&mut rig.process, &make).await;
        loads.push((&mut rig.process, make, calls));
    }
    let mut pairs = [[0.0; 2]; PAIRS];
    for pair in &mut pairs {
        for (cost, (process, make, calls)) in pair.iter_mut().zip(&mut loads) {
            *cost = spent(process, make, *calls).await.as_secs_f64() * 1e6 / *calls as f64;
        }
    }
    pairs
}

fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[values.len() * quarter / 4])
}
