//! `cargo xtask bench`: speed and memory, as ratios within one run. It needs Linux and two cores.

mod confinement;
mod gates;
mod growth;
mod load;
mod postgres;
mod servers;
mod sign_in;
mod subjects;
mod trail;

use std::{path::PathBuf, process::Command, sync::Arc, time::Duration};

use serde_json::{Map, Value, json};

use load::{Round, Work};
use postgres::Postgres;
use subjects::{LOAD_CORE, Lab, Subject};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// Many short rounds, since a shared machine's speed drifts within a second.
const ROUNDS: usize = 25;
const WARM_UP_ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_millis(400);
const STARTS: usize = 7;
const CONFINEMENT: &str = "milliseconds_added_by_confinement";
const GROWTH: &str = "at_ten_times_the_size";
/// Each ratio, with its subject and its baseline.
const RATIOS: [(&str, &str, &str); 28] = [
    ("call_vs_sdk", "call", "sdk_call"),
    ("ruled_call_vs_sdk", "ruled_call", "sdk_call"),
    ("ruled_call_vs_echo", "ruled_call", "axum_echo"),
    ("progress_call_vs_call", "progress_call", "call"),
    ("reporting_call_vs_call", "reporting_call", "call"),
    ("askable_call_vs_audited", "askable_call", "audited_call"),
    ("call_2025_vs_sdk", "call_2025", "sdk_call_2025"),
    ("audited_call_vs_sdk", "audited_call", "sdk_call"),
    ("oauth_call_vs_sdk", "oauth_call", "sdk_call"),
    ("oauth_call_vs_audited", "oauth_call", "audited_call"),
    ("remembering_call_vs_audited", "remembering_call", "writing_call"),
    ("remembering_call_by_10000_vs_audited", "remembering_call_by_10000", "writing_call_by_10000"),
    ("sealed_call_vs_sdk", "sealed_call", "sdk_call"),
    ("metered_call_vs_call", "metered_call", "call"),
    ("traced_call_vs_call", "traced_call", "call"),
    ("list_vs_sdk", "list", "sdk_list"),
    ("call_10000_vs_10", "call_among_10000", "call"),
    ("call_10000_callers_vs_1", "call_by_10000", "call"),
    ("proxied_call_vs_sdk", "proxied_call", "sdk_call"),
    ("audited_proxied_call_vs_sdk", "audited_proxied_call", "sdk_call"),
    ("proxied_call_vs_fastmcp", "proxied_call", "fastmcp_proxy"),
    ("crowded_proxied_call_vs_sdk", "crowded_proxied_call", "sdk_call"),
    ("crowded_proxied_call_vs_fastmcp", "crowded_proxied_call", "crowded_fastmcp_proxy"),
    ("sql_call_vs_toolbox", "sql_call", "toolbox"),
    ("audited_sql_call_vs_toolbox", "audited_sql_call", "toolbox"),
    ("axum_echo_vs_sdk", "axum_echo", "sdk_call"),
    ("typescript_sdk_vs_sdk", "typescript_sdk", "sdk_call"),
    ("fastmcp_vs_sdk", "fastmcp", "sdk_call"),
];

/// A server under one kind of load.
struct Trial {
    name: &'static str,
    subject: Subject,
    work: Work,
    /// What its caller has in place of an API key.
    token: Option<Arc<str>>,
    rounds: Vec<Round>,
}

/// What the trials of other people's servers need.
struct Peers {
    python: PathBuf,
    database: Postgres,
}

/// Of the `platform` program, once it has started.
struct Footprint {
    seconds: f64,
    mib: f64,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let option = |name: &str| {
        arguments.iter().position(|argument| argument == name).and_then(|at| arguments.get(at + 1))
    };
    if let Some(server) = option("--serve") {
        return servers::serve(server);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let report = match option("--trail") {
        Some(shape) => runtime.block_on(trail::measure(shape, option("--store")))?,
        None => {
            runtime.block_on(measure(option("--peers").map(PathBuf::from), option("--only")))?
        }
    };
    if option("--format").is_some_and(|format| format == "json") {
        println!("{report:#}");
        return Ok(());
    }
    for (heading, figures) in report.as_object().into_iter().flatten() {
        println!("{heading}");
        for (name, figure) in figures.as_object().into_iter().flatten() {
            println!("  {name:38}{figure}");
        }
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

/// With `only`, just the ratios of speed whose names hold one of its parts, or just `confinement` or `growth`.
async fn measure(python: Option<PathBuf>, only: Option<&String>) -> Result<Value> {
    let this_process = std::process::id().to_string();
    let pinned = Command::new("taskset").args(["-pc", LOAD_CORE, &this_process]).output()?;
    if !pinned.status.success() {
        return Err(format!("cannot pin the load to core {LOAD_CORE}").into());
    }
    if only.is_some_and(|only| only == "confinement") {
        return Ok(json!({ CONFINEMENT: confinement::added_milliseconds().await? }));
    }
    let lab = Lab::new()?;
    if only.is_some_and(|only| only == "growth") {
        return Ok(json!({ GROWTH: growth::measure(&lab).await? }));
    }
    let peers = match python {
        Some(python) => Some(Peers { python, database: Postgres::start()? }),
        None => None,
    };
    let upstream = lab.upstream()?;
    let mut trials = trials(&lab, &upstream, peers.as_ref()).await?;
    if let Some(part) = only {
        let is_wanted = |name: &str| part.split(',').any(|part| name.contains(part));
        let wanted = Vec::from_iter(RATIOS.iter().filter(|(name, ..)| is_wanted(name)));
        trials.retain(|trial| {
            wanted.iter().any(|(_, subject, baseline)| [*subject, baseline].contains(&trial.name))
        });
        if trials.is_empty() {
            return Err(format!("no ratio of speed has `{part}` in its name").into());
        }
    }
    run_in_turns(&mut trials).await?;
    let mut ratios = ratios(&trials);
    let mut per_second = Map::new();
    let mut p99 = Map::new();
    for Trial { name, rounds, .. } in trials {
        let rate = median(rounds.iter().map(|round| round.per_second).collect());
        per_second.insert(name.into(), json!(rate.round() as u64));
        let mut latencies = Vec::from_iter(rounds.into_iter().flat_map(|round| round.latencies));
        latencies.sort_unstable();
        p99.insert(
            name.into(),
            rounded(latencies[latencies.len() * 99 / 100].as_secs_f64() * 1000.0),
        );
    }

    if only.is_some() {
        return Ok(
            json!({ "ratios": ratios, "requests_per_second": per_second, "p99_milliseconds": p99 }),
        );
    }
    let ten = footprint(&lab, 10)?;
    let thousand = footprint(&lab, 1000)?;
    let ten_thousand = footprint(&lab, 10_000)?;
    ratios.insert("startup_10000_vs_1000".into(), rounded(ten_thousand.seconds / thousand.seconds));
    ratios.insert("memory_10000_vs_1000".into(), rounded(ten_thousand.mib / thousand.mib));
    let by_size = |figure: fn(&Footprint) -> f64| {
        let [ten, thousand, ten_thousand] =
            [&ten, &thousand, &ten_thousand].map(figure).map(rounded);
        json!({ "10_tools": ten, "1000_tools": thousand, "10000_tools": ten_thousand })
    };
    Ok(json!({
        "ratios": ratios,
        "requests_per_second": per_second,
        "p99_milliseconds": p99,
        CONFINEMENT: confinement::added_milliseconds().await?,
        GROWTH: growth::measure(&lab).await?,
        "startup_seconds": by_size(|footprint| footprint.seconds),
        "idle_mib": by_size(|footprint| footprint.mib),
    }))
}

async fn trials(lab: &Lab, upstream: &Subject, peers: Option<&Peers>) -> Result<Vec<Trial>> {
    let trial =
        |name, subject, work| Trial { name, subject, work, token: None, rounds: Vec::new() };
    let (signed_in, token) = lab.signed_in_product().await?;
    // It is also the upstream of each crowded proxy, which therefore shares its core with it.
    let sdk = lab.bare_sdk(10)?;
    let mut trials = vec![
        trial("audited_proxied_call", lab.proxy(upstream, "audit.db")?, Work::Call(1)),
        trial("crowded_proxied_call", lab.proxy(&sdk, "log")?, Work::Call(1)),
        trial("proxied_call", lab.proxy(upstream, "log")?, Work::Call(1)),
        trial("audited_call", lab.product(10, 1, "audit.db")?, Work::Call(1)),
        Trial { token: Some(token), ..trial("oauth_call", signed_in, Work::Call(1)) },
        trial("writing_call", lab.writing_product(1, false)?, Work::Call(1)),
        trial("remembering_call", lab.writing_product(1, true)?, Work::Call(1)),
        trial("writing_call_by_10000", lab.writing_product(10_000, false)?, Work::Call(10_000)),
        trial("remembering_call_by_10000", lab.writing_product(10_000, true)?, Work::Call(10_000)),
        trial("sealed_call", lab.sealed_product()?, Work::Call(1)),
        trial("call_by_10000", lab.product(10, 10_000, "log")?, Work::Call(10_000)),
        trial("call", lab.product(10, 1, "log")?, Work::Call(1)),
        trial("progress_call", lab.product(10, 1, "log")?, Work::ProgressCall),
        trial("reporting_call", lab.reporting_product()?, Work::ProgressCall),
        trial("askable_call", lab.confirming_product()?, Work::AskableCall),
        trial("call_2025", lab.product(10, 1, "log")?, Work::CallOf2025),
        trial("sdk_call_2025", lab.bare_sdk(10)?, Work::CallOf2025),
        trial("metered_call", lab.observed_product("metrics = '127.0.0.1:0'")?, Work::Call(1)),
        // Nothing listens there, so this is a collector that is down.
        trial("traced_call", lab.observed_product("otlp = 'http://127.0.0.1:1'")?, Work::Call(1)),
        trial("ruled_call", lab.ruled_product()?, Work::RuledCall),
        trial("axum_echo", lab.echo()?, Work::Echo),
        trial("call_among_10000", lab.product(10_000, 1, "log")?, Work::Call(1)),
        trial("sdk_list", lab.bare_sdk(1000)?, Work::List(1000)),
        trial("list", lab.product(1000, 1, "log")?, Work::List(1000)),
    ];
    if let Some(Peers { python, database }) = peers {
        trials.extend([
            trial("sql_call", lab.sql(database, "log")?, Work::Row),
            trial("toolbox", lab.toolbox(python, database)?, Work::Row),
            trial("audited_sql_call", lab.sql(database, "audit.db")?, Work::Row),
            trial(
                "typescript_sdk",
                lab.peer("node".as_ref(), "peer_server.mjs", &[])?,
                Work::Call(1),
            ),
            trial("fastmcp", lab.peer(python, "peer_server.py", &[])?, Work::Call(1)),
            trial("fastmcp_proxy", lab.fastmcp_proxy(python, upstream)?, Work::Call(1)),
            trial("crowded_fastmcp_proxy", lab.fastmcp_proxy(python, &sdk)?, Work::Call(1)),
        ]);
    }
    trials.insert(3, trial("sdk_call", sdk, Work::Call(1)));
    Ok(trials)
}

/// Subjects take turns within each round, so that a slow spell of the machine hits them alike.
async fn run_in_turns(trials: &mut [Trial]) -> Result<()> {
    for number in 0..WARM_UP_ROUNDS + ROUNDS {
        for trial in &mut *trials {
            let round =
                load::round(&trial.subject.address, trial.work, trial.token.as_deref(), ROUND)
                    .await;
            let round = round.map_err(|error| format!("{}: {error}", trial.name))?;
            if number >= WARM_UP_ROUNDS {
                trial.rounds.push(round);
            }
        }
    }
    Ok(())
}

fn ratios(trials: &[Trial]) -> Map<String, Value> {
    let named = |name: &str| trials.iter().find(|trial| trial.name == name);
    let mut ratios = Map::new();
    for (name, subject, baseline) in RATIOS {
        if let Some((subject, baseline)) = named(subject).zip(named(baseline)) {
            let rounds = subject.rounds.iter().zip(&baseline.rounds);
            let each = rounds.map(|(subject, baseline)| subject.per_second / baseline.per_second);
            ratios.insert(name.to_owned(), rounded(median(each.collect())));
        }
    }
    ratios
}

fn footprint(lab: &Lab, tools: usize) -> Result<Footprint> {
    let mut seconds = Vec::new();
    let mut mib = Vec::new();
    for _ in 0..STARTS {
        let server = lab.platform(tools)?;
        seconds.push(server.startup.as_secs_f64());
        mib.push(server.mib("VmRSS")?);
    }
    Ok(Footprint { seconds: median(seconds), mib: median(mib) })
}
