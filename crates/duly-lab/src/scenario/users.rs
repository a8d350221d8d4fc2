//! Made-up users. Each has a group of its own name and number.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use duly_core::{Name, Uid, User};
use duly_slurm::report::Names;

pub const OPERATOR: &str = "root";
pub const HOST: &str = "simulation";
const FIRST_UID: u32 = 1000;

/// Users are numbered in the order in which a scenario first names them. Copies share one list.
#[derive(Clone, Default)]
pub struct Users(Rc<RefCell<Known>>);

#[derive(Default)]
struct Known {
    numbers: HashMap<Name, u32>,
    names: Vec<Name>,
}

impl Users {
    pub fn named(&self, name: &str) -> User {
        let (Known { numbers, names }, name) = (&mut *self.0.borrow_mut(), Name::from(name));
        let enrol = || {
            names.push(name.clone());
            FIRST_UID + (names.len() - 1) as u32
        };
        let number =
            if *name == *OPERATOR { 0 } else { *numbers.entry(name.clone()).or_insert_with(enrol) };
        User { uid: Uid(number), gid: number, name }
    }
}

impl Names for Users {
    fn host(&self) -> String {
        HOST.to_owned()
    }

    /// A number is left to stand for itself.
    fn uid(&self, user: &str) -> Option<Uid> {
        (!user.bytes().all(|byte| byte.is_ascii_digit())).then(|| self.named(user).uid)
    }

    fn gid(&self, group: &str) -> Option<u32> {
        self.uid(group).map(|uid| uid.0)
    }

    fn user(&self, uid: Uid) -> Option<Name> {
        self.group(uid.0)
    }

    fn group(&self, gid: u32) -> Option<Name> {
        match gid {
            0 => Some(OPERATOR.into()),
            _ => self.0.borrow().names.get(gid.checked_sub(FIRST_UID)? as usize).cloned(),
        }
    }
}
