//! `cargo xtask bench`: speed and memory, as ratios within one run. It needs Linux and two cores.

mod load;
mod servers;
mod subjects;

use std::{path::PathBuf, process::Command, time::Duration};

use serde_json::{Map, Value, json};

use load::Work;
use subjects::{Lab, Subject};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// Many short rounds, since a shared machine's speed drifts within a second.
const ROUNDS: usize = 25;
const WARM_UP_ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_millis(400);
const STARTS: usize = 7;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let option = |name: &str| {
        arguments.iter().position(|argument| argument == name).and_then(|at| arguments.get(at + 1))
    };
    if let Some(server) = option("--serve") {
        return servers::serve(server);
    }
    // Servers get core 0, so the load keeps to core 1.
    if !Command::new("taskset")
        .args(["-p", "2", &std::process::id().to_string()])
        .output()?
        .status
        .success()
    {
        return Err("cannot pin the load to core 1".into());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let report = runtime.block_on(measure(option("--peers").map(PathBuf::from)))?;
    if option("--format").is_some_and(|format| format == "json") {
        println!("{report:#}");
        return Ok(());
    }
    for (heading, figures) in report.as_object().into_iter().flatten() {
        println!("{heading}");
        figures
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, figure)| println!("  {name:28}{figure}"));
    }
    Ok(())
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn rounded(figure: f64) -> Value {
    json!((figure * 1000.0).round() / 1000.0)
}

async fn measure(python: Option<PathBuf>) -> Result<Value> {
    let lab = Lab::new()?;
    let mut subjects: Vec<(&str, Subject, Work)> = vec![
        ("sdk_call", lab.bare_sdk(10)?, Work::Call),
        ("call", lab.product(10, false)?, Work::Call),
        ("audited_call", lab.product(10, true)?, Work::Call),
        ("call_among_10000", lab.product(10_000, false)?, Work::Call),
        ("sdk_list", lab.bare_sdk(1000)?, Work::List(1000)),
        ("list", lab.product(1000, false)?, Work::List(1000)),
        ("axum_echo", lab.echo()?, Work::Echo),
    ];
    if let Some(python) = python {
        subjects.push((
            "typescript_sdk",
            lab.peer("node".as_ref(), "peer_server.mjs")?,
            Work::Call,
        ));
        subjects.push(("fastmcp", lab.peer(&python, "peer_server.py")?, Work::Call));
    }
    // Subjects take turns within each round, so that a slow spell of the machine hits them alike.
    let mut rates = vec![Vec::new(); subjects.len()];
    for round in 0..WARM_UP_ROUNDS + ROUNDS {
        for ((name, subject, work), rates) in subjects.iter().zip(&mut rates) {
            let rate = load::rate(&subject.address, *work, ROUND)
                .await
                .map_err(|error| format!("{name}: {error}"))?;
            rates.extend((round >= WARM_UP_ROUNDS).then_some(rate));
        }
    }
    let of = |wanted: &str| Some(&rates[subjects.iter().position(|(name, ..)| *name == wanted)?]);
    let compared = [
        ("call_vs_sdk", "call", "sdk_call"),
        ("audited_call_vs_sdk", "audited_call", "sdk_call"),
        ("list_vs_sdk", "list", "sdk_list"),
        ("call_10000_vs_10", "call_among_10000", "call"),
        ("axum_echo_vs_sdk", "axum_echo", "sdk_call"),
        ("typescript_sdk_vs_sdk", "typescript_sdk", "sdk_call"),
        ("fastmcp_vs_sdk", "fastmcp", "sdk_call"),
    ];
    let ratios = compared.into_iter().filter_map(|(name, subject, baseline)| {
        let each_round =
            of(subject)?.iter().zip(of(baseline)?).map(|(subject, baseline)| subject / baseline);
        Some((name.to_owned(), rounded(median(each_round.collect()))))
    });
    let mut ratios: Map<String, Value> = ratios.collect();
    let per_second = subjects
        .iter()
        .zip(&rates)
        .map(|((name, ..), rates)| (name.to_string(), json!(median(rates.clone()).round() as u64)));
    let per_second: Map<String, Value> = per_second.collect();
    drop(subjects);

    let footprint = |tools| {
        let runs = (0..STARTS).map(|_| {
            lab.platform(tools)
                .and_then(|server| Ok((server.startup.as_secs_f64(), server.mib("VmRSS")?)))
        });
        runs.collect::<Result<(Vec<_>, Vec<_>)>>()
            .map(|(seconds, mib)| (median(seconds), median(mib)))
    };
    let (idle, thousand, ten_thousand) = (footprint(10)?, footprint(1000)?, footprint(10_000)?);
    ratios.insert("startup_10000_vs_1000".into(), rounded(ten_thousand.0 / thousand.0));
    ratios.insert("memory_10000_vs_1000".into(), rounded(ten_thousand.1 / thousand.1));
    Ok(json!({
        "ratios": ratios,
        "requests_per_second": per_second,
        "startup_seconds": { "10_tools": rounded(idle.0), "1000_tools": rounded(thousand.0), "10000_tools": rounded(ten_thousand.0) },
        "idle_mib": { "10_tools": rounded(idle.1), "1000_tools": rounded(thousand.1), "10000_tools": rounded(ten_thousand.1) },
    }))
}
