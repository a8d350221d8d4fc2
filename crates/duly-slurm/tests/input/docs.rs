use std::fs;

use duly_slurm::sbatch::SBATCH;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/sbatch.md");
const MARK: &str = "<!-- The rest is generated from the option table. -->\n";

#[test]
fn the_sbatch_page_lists_the_option_table() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (prose, tables) = page.split_once(MARK).expect("the page has lost its mark");
    if std::env::var_os("DULY_UPDATE_EXPECTED").is_some() {
        fs::write(PAGE, [prose, MARK, &SBATCH.markdown()].concat()).unwrap();
        return;
    }
    let command = "DULY_UPDATE_EXPECTED=1 cargo test -p duly-slurm --test input docs";
    assert!(tables == SBATCH.markdown(), "docs/sbatch.md is stale; run: {command}");
}
