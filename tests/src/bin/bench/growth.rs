//! How much longer a job takes when it is ten times as large.

use serde_json::{Map, Value, json};

use crate::{
    Result,
    load::{self, Work},
    median, rounded,
    subjects::{HELD, Lab, configuration, manifest_tools},
};

const RUNS: usize = 3;
/// Those of the caller whose list is timed.
const OWN_GRANTS: usize = 100;

/// The seconds of each job at both sizes, and their ratio.
pub(crate) async fn measure(lab: &Lab) -> Result<Value> {
    let mut figures = Map::new();
    for job in ["access", "listing", "check"] {
        let mut medians = Vec::new();
        for scale in [1, 10] {
            let mut runs = Vec::new();
            for _ in 0..RUNS {
                runs.push(match job {
                    "access" => access(lab, scale)?,
                    "listing" => listing(lab, scale).await?,
                    _ => check(lab, scale)?,
                });
            }
            medians.push(median(runs));
        }
        let [small, large] = medians[..] else { unreachable!("there are two sizes") };
        figures.insert(
            job.to_owned(),
            json!({ "seconds": [rounded(small), rounded(large)], "ratio": rounded(large / small) }),
        );
    }
    Ok(figures.into())
}

/// Each has a bound of its own.
fn grant(number: usize, callers: &str, permissions: &Value) -> String {
    let (least, most) = (10 * number, 10 * number + 5);
    format!(
        "[[permissions.grants]]\nissuer = 'api-key'\n{callers}\npermissions = {permissions}\n\
         where = {{ a = {{ minimum = {least}, maximum = {most} }} }}\n"
    )
}

/// Each to a group of its own, for an eighth of the tools.
fn grants_to_groups(count: usize) -> String {
    let one = |number| {
        grant(number, &format!("group = 'g{number}'"), &json!([format!("p{}", number % HELD)]))
    };
    (0..count).map(one).collect()
}

/// A configuration with one key, and no grant.
fn bare(tools: usize) -> String {
    let whole = configuration(tools, 1, "log");
    whole.split("[[permissions.grants]]").next().unwrap_or_default().to_owned()
}

/// 1,000 tools and 100 grants at the first size.
fn access(lab: &Lab, scale: usize) -> Result<f64> {
    let configuration = bare(1000 * scale) + &grants_to_groups(100 * scale);
    lab.seconds_for("access", &manifest_tools(1000 * scale), configuration)
}

/// Likewise, with more grants to the caller, which narrow every tool.
async fn listing(lab: &Lab, scale: usize) -> Result<f64> {
    let mut configuration = bare(1000 * scale) + &grants_to_groups(100 * scale);
    for number in 0..OWN_GRANTS {
        let permissions = json!([format!("p{}", number % HELD)]);
        configuration += &grant(number, "subject = 'bench-0'", &permissions);
    }
    let server = lab.manifest(&manifest_tools(1000 * scale), configuration, &[])?;
    Ok(load::once(&server.address, Work::List(1000 * scale)).await?.as_secs_f64())
}

/// 100 grants and 100 `never` rules at the first size, on 100 tools. Each rule must be proved of each grant.
fn check(lab: &Lab, scale: usize) -> Result<f64> {
    let all = json!(Vec::from_iter((0..HELD).map(|index| format!("p{index}"))));
    let mut configuration = bare(100);
    for number in 0..100 * scale {
        configuration += &grant(number, &format!("group = 'g{number}'"), &all);
    }
    for number in 0..100 * scale {
        configuration += &format!(
            "[[permissions.never]]\nname = 'rule {number}'\ntools = ['add_{}']\nwhere = {{ a = {{ minimum = {} }} }}\n",
            number % 100,
            1_000_000 + number
        );
    }
    lab.seconds_for("check", &manifest_tools(100), configuration)
}
