//! The options that choose a container or isolation, and the labels in which a job keeps them.

use std::path::{Path, PathBuf};

use duly_core::{JobSpec, Launching, Mount, Name};

use crate::sbatch::Key;
use crate::sbatch::choices::Choices;
use crate::{Failure, labels};

pub const MAX_MOUNTS: usize = 64;

/// What the job itself asked for.
pub fn of_job(spec: &JobSpec) -> Result<Launching, String> {
    let label = |name| spec.labels.get(name);
    let mounts = label(labels::CONTAINER_MOUNTS).map(|text| parse_mounts(text, Path::new("/")));
    Ok(Launching {
        bundle: label(labels::CONTAINER).map(Into::into),
        image: label(labels::CONTAINER_IMAGE).map(Into::into),
        mounts: mounts.transpose()?.unwrap_or_default(),
        work_dir: label(labels::CONTAINER_WORK_DIR).map(Into::into),
        isolates_network: label(labels::ISOLATE_NETWORK).is_some(),
        is_external: false,
    })
}

/// Of a bundle, from its `config.json`. Its root could take hours to read.
pub fn bundle_digest(config: &[u8]) -> String {
    format!("blake3:{}", blake3::hash(config))
}

/// Relative paths start at `here`.
pub(crate) fn labels_of(
    choices: &Choices,
    here: &Path,
) -> Result<Vec<(&'static str, String)>, Failure> {
    // The two name one thing, so a command line's beats a directive's.
    let chosen = choices.each(&[Key::Container, Key::ContainerImage]).next_back();
    let container = chosen.map(|choice| {
        choice.specification(|text| match choice.given.id {
            _ if text.is_empty() => Ok((labels::CONTAINER, String::new())),
            Key::Container => Ok((labels::CONTAINER, absolute(text, here).to_string())),
            _ => parse_image(text).map(|image| (labels::CONTAINER_IMAGE, image.to_string())),
        })
    });
    let mounts = choices.specification(Key::ContainerMounts, |text| {
        // A directory that is put in front may bring a separator with it.
        let spelt = spell_mounts(&parse_mounts(text, here)?);
        parse_mounts(&spelt, here).map(|_| spelt)
    })?;
    let work_dir = choices.specification(Key::ContainerWorkdir, parse_inner_path)?;
    let others = [
        mounts.map(|text| (labels::CONTAINER_MOUNTS, text)),
        work_dir.map(|path| (labels::CONTAINER_WORK_DIR, path.to_string())),
        choices.has(Key::IsolateNetwork).then(|| (labels::ISOLATE_NETWORK, "1".to_owned())),
    ];
    Ok(container.transpose()?.into_iter().chain(others.into_iter().flatten()).collect())
}

pub fn absolute(path: &str, here: &Path) -> Name {
    here.join(path).components().collect::<PathBuf>().to_string_lossy().into()
}

pub fn parse_image(text: &str) -> Result<Name, String> {
    if text.contains('#') || text.ends_with(".sqsh") {
        Err("Enroot's images are not supported; write a name as in REGISTRY/IMAGE:TAG".into())
    } else if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
        Err("write an image's name, as in REGISTRY/IMAGE:TAG".into())
    } else {
        Ok(text.into())
    }
}

pub fn parse_inner_path(text: &str) -> Result<Name, String> {
    match text.starts_with('/') && text.split('/').all(|part| part != "..") {
        true => Ok(absolute(text, Path::new("/"))),
        false => Err(format!("{text:?} must be an absolute path with no .. in it")),
    }
}

/// `SOURCE[:TARGET[:ro|rw]]`, with commas between.
pub fn parse_mounts(text: &str, here: &Path) -> Result<Vec<Mount>, String> {
    let mount = |item: &str| {
        let (source, target, is_read_only) = match item.split(':').collect::<Vec<_>>()[..] {
            [source] => (source, None, false),
            [source, target] | [source, target, "rw"] => (source, Some(target), false),
            [source, target, "ro"] => (source, Some(target), true),
            _ => ("", None, false),
        };
        if source.is_empty() {
            return Err(format!("{item:?} is not SOURCE[:TARGET[:ro|rw]]"));
        }
        let source = absolute(source, here);
        match parse_inner_path(target.unwrap_or(&source))? {
            target if &*target == "/" => Err("nothing can be mounted on /".into()),
            target => Ok(Mount { source, target, is_read_only }),
        }
    };
    let items: Vec<_> = text.split(',').filter(|item| !item.is_empty()).collect();
    if items.len() > MAX_MOUNTS {
        return Err(format!("there may be {MAX_MOUNTS} mounts at most"));
    }
    items.into_iter().map(mount).collect()
}

pub fn spell_mounts(mounts: &[Mount]) -> String {
    let spell = |Mount { source, target, is_read_only }: &Mount| {
        format!("{source}:{target}:{}", if *is_read_only { "ro" } else { "rw" })
    };
    mounts.iter().map(spell).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mounts_are_made_absolute_and_bad_ones_are_named() {
        let read = |text: &str| {
            parse_mounts(text, Path::new("/home/a")).map_or_else(|it| it, |it| spell_mounts(&it))
        };
        assert_eq!(read("/d,./in:/in/:ro"), "/d:/d:rw,/home/a/in:/in:ro");
        assert_eq!(read("/a:b"), r#""b" must be an absolute path with no .. in it"#);
        assert_eq!(read("/a:/b/../c"), r#""/b/../c" must be an absolute path with no .. in it"#);
        assert_eq!(read("/a:/b:rx"), r#""/a:/b:rx" is not SOURCE[:TARGET[:ro|rw]]"#);
        assert_eq!(read("/a:/"), "nothing can be mounted on /");
        assert_eq!(read(&"/a,".repeat(65)), "there may be 64 mounts at most");
    }
}
