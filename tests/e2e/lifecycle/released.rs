//! A registry that a release has filled opens whole, and the release's flags are still there.

use serde_json::Value;
use sha2::{Digest, Sha384};
use tenure_tests::lifecycle::NAME;
use tenure_tests::providers::{Postgres, Session};
use tenure_tests::{Program, Site, in_repository, items, text, tools};

use crate::fixtures::{RELEASES, assert_flags_kept, assert_kept, parse, read};

#[test]
fn released_rows_are_migrated_and_read_whole() {
    let postgres = Postgres::start(&Site::temporary("registry").unwrap()).unwrap();
    postgres.wait_ready().unwrap();
    for release in RELEASES {
        let (admin, database) = (postgres.admin().unwrap(), format!("registry_{release}"));
        admin.query(&format!("CREATE DATABASE {database}")).unwrap();
        // Times are printed in the session's zone.
        admin.query(&format!("ALTER DATABASE {database} SET timezone = 'UTC'")).unwrap();
        let config = postgres.admin_config(&database);
        Session::open(&config).unwrap().query(&read(release, "registry/dump.sql")).unwrap();

        let (user, password, port) =
            (config.get_user().unwrap(), postgres.password(), postgres.port());
        let url = format!("postgres://{user}:{password}@127.0.0.1:{port}/{database}");
        let program = Program::new(tools::built(NAME).unwrap()).env("REGISTRY_URL", url);
        let run = |args: &[&str]| program.clone().args(args).run().unwrap();
        let json = |args: &[&str]| serde_json::from_str::<Value>(&run(args)).unwrap();

        let rows: Value = parse(release, "registry/rows.json");
        assert_kept(&rows, &json(&["list", "--json"]), "rows");
        for row in items(&rows) {
            let name = text(&row["name"]);
            assert_kept(row, &json(&["get", name]), name);
            let history = json(&["history", name]);
            let last = (&history[0]["outcome"], &history[0]["failure"], &history[1]);
            assert_eq!(last, (&row["outcome"], &row["failure"], &Value::Null), "{name}");
        }
        assert_eq!(run(&["list"]), read(release, "registry/list.txt"));
    }
}

/// sqlx refuses a registry whose applied migration has since been edited, even in a comment.
#[test]
fn the_released_migration_keeps_its_checksum() {
    let migration = std::fs::read(in_repository("lifecycle/migrations/0001_tenants.sql"));
    let digest = Sha384::digest(migration.unwrap());
    let checksum: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    for release in RELEASES {
        assert!(read(release, "registry/dump.sql").contains(&checksum), "{release}: {checksum}");
    }
}

#[test]
fn every_flag_is_still_offered() {
    RELEASES.iter().for_each(|release| assert_flags_kept(release, "lifecycle-flags.txt"));
}
