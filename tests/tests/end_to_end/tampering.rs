//! What somebody who can write to the store, and has no key, may do to a sealed trail.

use platform_audit::{AuditStore, Checkpoint, PublicKey, VerifyError};
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};
use tokio::runtime::Runtime;

use crate::{audit::project, harness::*, trail::plant};

on_both_stores!(
    each_kind_of_tampering_is_found_and_named,
    every_random_change_is_found,
    a_prune_does_not_launder_tampering,
    a_line_feed_from_the_store_is_never_signed,
    a_holder_of_the_key_cannot_rewrite_what_a_checkpoint_saw,
);

const TABLES: [&str; 3] = ["audit_records", "audit_seals", "audit_marks"];

/// A trail with several chains, adopted records and both kinds of prune mark, which can be put back.
struct Trail<'a> {
    store: &'a Store,
    project: Project,
    /// The chain of the records of 2022 to 2024. Its seals are 2 to 5, and the last holds record 9.
    long: String,
    /// The chain that holds only record 20.
    short: String,
}

fn id(year: u64, number: u64) -> String {
    Writer::record(year, number).id().to_owned()
}

impl<'a> Trail<'a> {
    fn new(store: &'a Store) -> Self {
        let project = project(store).sealed();
        let writer = project.writer();
        writer.commit([(2020, 1), (2020, 2)]);
        writer.commit([(2020, 3), (2022, 4)]);
        writer.commit([(2022, 5), (2023, 6), (2023, 7)]);
        writer.commit([(2024, 8)]);
        writer.commit([(2024, 9)]);
        drop(writer);
        project.writer().commit([(2024, 20)]);
        plant(store, ["old".to_owned(), "older".to_owned()], "2022-06-01T00:00:00.000Z");
        project.run(&["audit", "adopt"]).success();
        project.run(&["audit", "prune", "--before", "2021-01-01"]).success();
        project.write("checkpoint", &project.run(&["audit", "checkpoint"]).success());
        for table in TABLES {
            store.execute(&format!("CREATE TABLE kept_{table} AS SELECT * FROM {table}"));
        }
        assert_eq!(store.texts("kind", "audit_marks ORDER BY kind"), ["cut", "thin"]);
        let chain =
            |id| store.texts("chain", &format!("audit_records WHERE id = '{id}'")).remove(0);
        Self { store, project, long: chain(id(2024, 9)), short: chain(id(2024, 20)) }
    }

    /// Undoes the last change, and makes another.
    fn change(&self, sql: &str) {
        let undo = TABLES.map(|table| {
            format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept_{table};")
        });
        self.store.execute(&format!("BEGIN; {} {sql}; COMMIT", undo.concat()));
    }

    #[track_caller]
    fn assert_flaw(&self, flags: &[&str], words: &[&str]) {
        let ran = self.project.verify(flags);
        assert_eq!((ran.code, &*ran.stdout), (1, ""), "{words:?}");
        assert_has(&ran.stderr, words);
    }
}

fn each_kind_of_tampering_is_found_and_named(store: &Store) {
    let trail = Trail::new(store);
    let Trail { long, short, .. } = &trail;
    let [five, six, nine] = [id(2022, 5), id(2023, 6), id(2024, 9)];
    let seal = |number: i64| format!("chain = '{long}' AND number = {number}");
    let drop_seal = |number: i64| {
        format!(
            "DELETE FROM audit_seals WHERE {}; DELETE FROM audit_records WHERE chain = '{long}' AND seal = {number}",
            seal(number)
        )
    };
    let copy_of_six = |place: &str| {
        format!(
            "INSERT INTO audit_records (id, time, correlation, issuer, subject, action, outcome, chain, seal)
             SELECT 'new', time, correlation, issuer, subject, action, outcome, {place} FROM audit_records WHERE id = '{six}'"
        )
    };
    let edit = |set: &str| format!("UPDATE audit_records SET {set} WHERE id = '{six}'");
    let finer = match store {
        Store::Sqlite(_) => "subject = CAST(subject AS BLOB)",
        Store::Postgres { .. } => "time = time + interval '1 microsecond'",
    };
    let cases: [(String, &[&str]); 14] = [
        (edit(r#"arguments = '{"ticket":42}'"#), &["changed_record", &six, "2023-01-01", "seal 3", long]),
        (edit(finer), &["changed_record", &six]),
        (format!("UPDATE audit_records SET outcome = 'denied' WHERE id IN ('{nine}', '{five}')"), &[&five]),
        (format!("DELETE FROM audit_records WHERE id = '{six}'"), &["missing_record", &six]),
        (copy_of_six("NULL, NULL"), &["unsealed_record: record new", "1 in all", "audit adopt"]),
        (copy_of_six("chain, seal"), &["unlisted_record: no seal lists record new"]),
        (drop_seal(3), &["missing_seal", "lacks seal 3"]),
        (drop_seal(2), &["missing_seal", "lacks seal 2"]),
        (
            format!(
                "UPDATE audit_records SET id = 'x' WHERE id = '{five}'; {};
                 UPDATE audit_records SET id = '{six}' WHERE id = 'x'",
                edit(&format!("id = '{five}'"))
            ),
            &["changed_record", &five],
        ),
        (
            format!(
                "UPDATE audit_seals SET number = 9 WHERE {}; UPDATE audit_seals SET number = 3 WHERE {};
                 UPDATE audit_seals SET number = 4 WHERE {}",
                seal(3), seal(4), seal(9)
            ),
            &["forged_seal: seal 3"],
        ),
        (
            format!(
                "UPDATE audit_seals SET chain = '{long}', number = 6 WHERE chain = '{short}';
                 UPDATE audit_records SET chain = '{long}', seal = 6 WHERE chain = '{short}'"
            ),
            &["forged_seal: seal 6", "moved"],
        ),
        (
            format!("UPDATE audit_marks SET number = 2 WHERE kind = 'cut'; {}", drop_seal(2)),
            &["forged_mark: the prune mark at seal 2", long],
        ),
        ("DELETE FROM audit_marks WHERE kind = 'thin'".to_owned(), &["missing_record", &id(2020, 3)]),
        (format!("UPDATE audit_seals SET key = '\u{1b}[2J' WHERE {}", seal(4)), &["unknown_key", "\\u{1b}[2J"]),
    ];
    for (sql, words) in cases {
        trail.change(&sql);
        trail.assert_flaw(&[], words);
    }

    // Only a checkpoint shows these.
    let whole = format!(
        "DELETE FROM audit_seals WHERE chain = '{short}'; DELETE FROM audit_records WHERE chain = '{short}'"
    );
    let everything = TABLES.map(|table| format!("DELETE FROM {table}")).join(";");
    for (sql, words) in [
        (drop_seal(5), ["cut_tail", long]),
        (whole, ["missing_chain", short]),
        (everything, ["missing_chain", long]),
    ] {
        trail.change(&sql);
        assert_has(&trail.project.verify(&[]).success(), &["Without `--checkpoint`"]);
        trail.assert_flaw(&["--checkpoint", "checkpoint"], &words);
    }

    trail.change("SELECT 1");
    assert_has(
        &trail.project.verify(&["--checkpoint", "checkpoint"]).success(),
        &[
            "Verified 13 records in 5 chains",
            "11 sealed when written, and 2 adopted",
            "before 2021-01-01T00:00:00.000Z may have been pruned",
        ],
    );
    store.execute("DROP TABLE audit_additions");
    trail.assert_flaw(&[], &["unsealed_record", "13 in all"]);
}

/// One table, and what tells its rows apart.
struct Table {
    name: &'static str,
    key: &'static [&'static str],
    others: &'static [&'static str],
}

const SHAPES: [Table; 3] = [
    Table {
        name: "audit_records",
        key: &["id"],
        others: &[
            "time",
            "correlation",
            "issuer",
            "subject",
            "action",
            "target",
            "outcome",
            "duration_ms",
            "arguments",
            "tenant",
            "trace",
            "\"grant\"",
            "policy",
            "approval",
            "approver",
            "chain",
            "seal",
        ],
    },
    Table {
        name: "audit_seals",
        key: &["chain", "number"],
        others: &["kind", "latest", "previous", "key", "signature", "records"],
    },
    Table {
        name: "audit_marks",
        key: &["chain", "number", "kind", "older_than"],
        others: &["last_seal", "key", "signature"],
    },
];

#[derive(Clone, Copy, Debug)]
enum Change {
    /// One character of a text, or the size of a number or a time.
    Edit {
        column: Index,
        at: Index,
    },
    /// A field that may be null becomes so, or stops being so.
    Flip {
        column: Index,
    },
    Delete,
    /// A copy under another key.
    Insert {
        column: Index,
        at: Index,
    },
}

impl Change {
    fn sql(self, table: &Table, row: &str) -> String {
        let columns = [table.key, table.others].concat();
        let name = table.name;
        match self {
            Self::Edit { column, at } => {
                let column = column.get(&columns);
                format!("UPDATE {name} SET {column} = {} WHERE {row}", altered(column, at))
            }
            Self::Flip { column } if name == "audit_records" => {
                let column =
                    column.get(&["target", "duration_ms", "arguments", "tenant", "chain", "seal"]);
                let value = if is_number(column) { "0" } else { "''" };
                format!(
                    "UPDATE {name} SET {column} = CASE WHEN {column} IS NULL THEN {value} END WHERE {row}"
                )
            }
            Self::Flip { .. } | Self::Delete => format!("DELETE FROM {name} WHERE {row}"),
            Self::Insert { column, at } => {
                let other = column.get(table.key);
                let value = |column: &&str| {
                    if column == other { altered(column, at) } else { column.to_string() }
                };
                let values = Vec::from_iter(columns.iter().map(value)).join(", ");
                format!(
                    "INSERT INTO {name} ({}) SELECT {values} FROM {name} WHERE {row}",
                    columns.join(", ")
                )
            }
        }
    }
}

fn is_number(column: &str) -> bool {
    ["duration_ms", "seal", "number"].contains(&column)
}

/// An expression whose value is never that of `column`.
fn altered(column: &str, at: Index) -> String {
    match column {
        "time" => format!("'{}-02-03T04:05:06.789Z'", 2000 + at.index(40)),
        _ if is_number(column) => {
            format!("COALESCE({column}, 0) + {}", at.get(&[-100, -7, 7, 100]))
        }
        _ => {
            let text = format!("COALESCE({column}, '')");
            let place = format!("({} % (length({text}) + 1))", at.index(1000));
            format!("substr({text}, 1, {place}) || '~' || substr({text}, {place} + 2)")
        }
    }
}

fn every_random_change_is_found(store: &Store) {
    let trail = Trail::new(store);
    let keys = PublicKey::all_in_pem(&trail.project.read("audit.key.pub")).unwrap();
    let checkpoints = [Checkpoint::parse(&trail.project.read("checkpoint")).unwrap()];
    let runtime = Runtime::new().unwrap();
    let opened = runtime.block_on(AuditStore::open(&trail.project.audit_config())).unwrap();
    let verify = || runtime.block_on(opened.verify(&keys, &checkpoints));

    let mut rows = Vec::new();
    for table in &SHAPES {
        let key = table.key.join(" || '/' || ");
        let values = store.texts(&key, &format!("{} ORDER BY 1", table.name));
        rows.push(Vec::from_iter(values.iter().map(|value| format!("{key} = '{value}'"))));
    }
    let change = prop_oneof![
        5 => any::<(Index, Index)>().prop_map(|(column, at)| Change::Edit { column, at }),
        1 => any::<Index>().prop_map(|column| Change::Flip { column }),
        1 => Just(Change::Delete),
        1 => any::<(Index, Index)>().prop_map(|(column, at)| Change::Insert { column, at }),
    ];
    let config =
        Config { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Config::default() };
    let cases = (0..SHAPES.len(), any::<Index>(), change);
    let ran = TestRunner::new(config).run(&cases, |(table, row, change)| {
        let sql = change.sql(&SHAPES[table], row.get::<String>(&rows[table]));
        trail.change(&sql);
        prop_assert!(matches!(verify(), Err(VerifyError::Flawed(_))), "{sql}");
        Ok(())
    });
    ran.unwrap();
    trail.change("SELECT 1");
    assert_eq!(verify().unwrap().sealed, 11);
}

/// Recent records are made to look old, in the hope that an honest prune signs them away.
fn a_prune_does_not_launder_tampering(store: &Store) {
    let trail = Trail::new(store);
    let Trail { long, short, .. } = &trail;
    let age = |chain: &str, up_to: i64| {
        format!(
            "UPDATE audit_seals SET latest = '2001' WHERE chain = '{chain}' AND number <= {up_to}"
        )
    };
    let old = format!(
        "UPDATE audit_records SET id = '0', time = '2001-01-01T00:00:00.000Z' WHERE id = '{}'",
        id(2024, 9)
    );
    let recent = format!("audit_records WHERE id IN ('{}', '{}')", id(2024, 8), id(2024, 20));
    for (sql, flaw) in [
        (old, "missing_record"),
        (age(long, 4), "misplaced_seal"),
        (age(short, 1), "missing_chain"),
    ] {
        trail.change(&sql);
        trail.project.run(&["audit", "prune", "--before", "2021-06-01"]).success();
        trail.assert_flaw(&["--checkpoint", "checkpoint"], &[flaw]);
        assert_eq!(store.count(&recent), 2, "a recent record was dropped");
    }
}

/// Otherwise one signature could be read as two statements.
fn a_line_feed_from_the_store_is_never_signed(store: &Store) {
    let trail = Trail::new(store);
    let prune = ["audit", "prune", "--before", "2023-01-01"];
    trail.change(&format!("UPDATE audit_records SET chain = 'a\nb' WHERE id = '{}'", id(2022, 5)));
    trail.project.run(&prune).success();
    assert_eq!(store.count("audit_marks WHERE chain = 'a\nb'"), 0);

    trail.change("UPDATE audit_seals SET chain = 'a\nb' WHERE kind = 'adopted'");
    assert_has(&trail.project.run(&prune).stderr, &["a seal is damaged"]);

    if let Store::Sqlite(_) = store {
        trail.change("SELECT 1");
        plant(store, ["odd".to_owned()], "2022\n1");
        let adopting = trail.project.run(&["audit", "adopt"]);
        assert_has(&adopting.stderr, &["`odd`", "line break"]);
    }
}

fn a_holder_of_the_key_cannot_rewrite_what_a_checkpoint_saw(store: &Store) {
    let trail = Trail::new(store);
    let short = &trail.short;
    trail.change(&format!(
        "DELETE FROM audit_seals WHERE chain = '{short}';
         UPDATE audit_records SET subject = 'bob', chain = NULL, seal = NULL WHERE chain = '{short}'"
    ));
    assert_eq!(trail.project.run(&["audit", "adopt"]).success(), "Adopted 1 record\n");
    assert_has(&trail.project.verify(&[]).success(), &["3 adopted"]);
    trail.assert_flaw(&["--checkpoint", "checkpoint"], &["missing_chain", short]);

    trail.change("SELECT 1");
    trail.project.replace("checkpoint", r#""number":5"#, r#""number":4"#);
    trail.assert_flaw(&["--checkpoint", "checkpoint"], &["forged_checkpoint"]);
}
