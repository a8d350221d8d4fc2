//! `topology.conf`.

use duly_core::Switch;

use super::Result;
use super::files::Files;
use super::keys::Scope;
use super::names::{NodeIndex, check_name};
use super::notes::Notes;
use super::record::Record;
use super::tree::{Branch, arrange};

pub fn read(
    site: &Record,
    files: &mut Files,
    index: &mut NodeIndex,
    notes: &mut Notes,
) -> Result<Vec<Switch>> {
    let Some(plugin) = site.pair("TopologyPlugin") else { return Ok(Vec::new()) };
    match plugin.value.to_ascii_lowercase().trim_start_matches("topology/") {
        "tree" => {}
        "" | "none" | "default" | "flat" => return Ok(Vec::new()),
        _ => {
            notes.unheeded_value("TopologyPlugin", &plugin.value);
            return Ok(Vec::new());
        }
    }
    let lines = files.neighbour("topology.conf")?.ok_or_else(|| {
        plugin.error(format!("there is no {}", files.dir().join("topology.conf").display()))
    })?;
    notes.survey(&lines, |_| Scope::Switch);
    let mut branches = Vec::new();
    for line in &lines {
        let record = Record::of_line(Scope::Switch, line);
        let name = record.value("SwitchName", check_name)?;
        branches.push(Branch {
            name: name.ok_or_else(|| line.head.place.error("the line has no SwitchName"))?,
            nodes: record.value("Nodes", |list| index.resolve(list))?.unwrap_or_default(),
            switches: record.value("Switches", |list| index.expand(list))?.unwrap_or_default(),
        });
    }
    let tree = arrange(&branches).map_err(|it| lines[it.branch].head.place.error(it.cause))?;
    if let Some(branch) = tree.first_to_share {
        let name = &branches[branch].name;
        notes.remark(format!(
            "what is under several switches, as {name}'s is, counts under the first"
        ));
    }
    Ok(tree.switches)
}
