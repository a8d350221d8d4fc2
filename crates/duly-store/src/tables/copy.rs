//! Copying a whole store, from either engine to either.

use super::db::{Access, Db};
use super::{SCHEMA, commit, journal};
use crate::Batch;
use crate::error::Fallible;

/// Each table's name, with the name and the type of each of its columns.
fn tables() -> impl Iterator<Item = (&'static str, Vec<(&'static str, &'static str)>)> {
    SCHEMA.split("CREATE TABLE ").skip(1).filter_map(|definition| {
        let (name, rest) = definition.split_once(" (\n")?;
        let lines = rest.lines().take_while(|line| line.starts_with(' '));
        let columns = lines.filter_map(|line| {
            let mut words = line.split([' ', ',']).filter(|word| !word.is_empty());
            Some((words.next().filter(|name| *name != "PRIMARY")?, words.next()?))
        });
        Some((name, columns.collect()))
    })
}

/// Gives an empty store, in a transaction of the caller's, all that `from` holds at one moment.
/// Records stay as they are, each in its own format. `sequel` is committed after them.
pub fn copy(from: &dyn Db, to: &dyn Db, sequel: &Batch) -> Fallible<()> {
    to.execute("DELETE FROM store", &[])?;
    from.transaction(Access::Read, || {
        for (table, columns) in tables() {
            let names = columns.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
            // PostgreSQL gives text back as bytes.
            let cast =
                |(number, (_, kind)): (u32, &(_, &str))| format!("CAST(?{number} AS {kind})");
            let places = (1..).zip(&columns).map(cast).collect::<Vec<_>>().join(", ");
            let insert = format!("INSERT INTO {table} ({names}) VALUES ({places})");
            let select = format!("SELECT {names} FROM {table}");
            from.each(&select, &[], |row| to.execute(&insert, row.0))?;
        }
        Ok(())
    })?;
    if sequel.is_empty() { Ok(()) } else { commit(to, journal::length(to)? + 1, sequel) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_and_column_is_copied() {
        let db = rusqlite::Connection::open_in_memory().unwrap();
        db.execute_batch(SCHEMA).unwrap();
        let select =
            "SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c
            WHERE t.type = 'table' ORDER BY t.rowid, c.cid";
        let real = (&db as &dyn Db)
            .all(select, &[], |row| Ok([row.text(0)?, row.text(1)?, row.text(2)?].join(" ")));
        let parsed = tables().flat_map(|(table, columns)| {
            columns.into_iter().map(move |(name, kind)| [table, name, kind].join(" "))
        });
        assert_eq!(parsed.collect::<Vec<_>>(), real.unwrap());
    }
}
