use std::fs;

use duly_slurm::sbatch::SBATCH;
use duly_slurm::srun::{SALLOC, SRUN};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");
const MARK: &str = "<!-- The rest is generated from the option table. -->\n";

#[test]
fn the_pages_list_the_option_tables() {
    for table in [SBATCH, SRUN, SALLOC] {
        let path = format!("{DOCS}/{}.md", table.command);
        let page = fs::read_to_string(&path).unwrap();
        let (prose, tables) = page.split_once(MARK).expect("the page has lost its mark");
        if std::env::var_os("DULY_UPDATE_EXPECTED").is_some() {
            fs::write(&path, [prose, MARK, &table.markdown()].concat()).unwrap();
            continue;
        }
        let command = "DULY_UPDATE_EXPECTED=1 cargo test -p duly-slurm --test input docs";
        assert!(tables == table.markdown(), "{path} is stale; run: {command}");
    }
}
