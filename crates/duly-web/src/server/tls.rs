//! The site's certificate and key, which are read again when their files change.

use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use std::{fs, io};

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::lock;

type Times = [Option<SystemTime>; 2];

pub struct Tls {
    /// The chain and the key.
    files: [PathBuf; 2],
    loaded: Mutex<(Times, Arc<ServerConfig>)>,
}

impl Tls {
    pub fn load(chain: &Path, key: &Path) -> io::Result<Self> {
        let files = [path::absolute(chain)?, path::absolute(key)?];
        let loaded = Mutex::new((times(&files), configure(&files)?));
        Ok(Self { files, loaded })
    }

    /// While the files do not fit together, as in the middle of a renewal, the last pair serves.
    pub(super) fn acceptor(&self) -> TlsAcceptor {
        let (times, mut loaded) = (times(&self.files), lock(&self.loaded));
        if std::mem::replace(&mut loaded.0, times) != times {
            match configure(&self.files) {
                Ok(config) => loaded.1 = config,
                Err(cause) => tracing::warn!("the last certificate stays in use: {cause}"),
            }
        }
        Arc::clone(&loaded.1).into()
    }
}

fn times(files: &[PathBuf; 2]) -> Times {
    files.each_ref().map(|file| fs::metadata(file).and_then(|it| it.modified()).ok())
}

fn unusable(file: &Path, cause: impl ToString) -> io::Error {
    io::Error::other(format!("cannot use {}: {}", file.display(), cause.to_string()))
}

fn configure([chain, key]: &[PathBuf; 2]) -> io::Result<Arc<ServerConfig>> {
    let certificates = CertificateDer::pem_file_iter(chain)
        .and_then(|all| all.collect::<Result<Vec<_>, _>>())
        .map_err(|cause| unusable(chain, cause))?;
    if certificates.is_empty() {
        return Err(unusable(chain, "it holds no certificate in PEM"));
    }
    if fs::metadata(key).map_err(|cause| unusable(key, cause))?.mode() & 0o007 != 0 {
        return Err(unusable(key, "every user can read it; run chmod o= on it"));
    }
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|cause| unusable(key, cause))?;
    #[allow(deprecated, reason = "ring has no post-quantum exchange, but needs only a C compiler")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_single_cert(certificates, secret)
        .map_err(|cause| unusable(key, cause))?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}
