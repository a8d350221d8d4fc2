//! What to tell somebody whose command has come to a controller that does not lead.

use duly_wire::{ClientError, Layout};

use crate::error::Error;

pub fn hint(error: &ClientError) -> Option<&'static str> {
    error.may_be_at_standby().then(|| match Layout::find(None).is_joined() {
        true => "leave out --dir: this machine's agent reaches whichever controller leads",
        false => {
            "`duly store controllers` names the leader. Run the command there, or let this machine \
             reach it: `duly host token NAME --login --trusted` there, and `duly agent` here"
        }
    })
}

pub fn explain(error: ClientError) -> Error {
    Error { hint: hint(&error).map(String::from), cause: error.to_string() }
}
