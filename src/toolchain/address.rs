//! Where the channel is, and how to reach it without giving its credentials away.
//!
//! rattler stores and shows the URLs that it is given, and any part of a mirror's URL may be a
//! secret. So it is given an alias, which the client replaces as each request leaves.

use std::{error::Error, num::NonZeroU32, path::Path, sync::Arc, time::Duration};

use percent_encoding::percent_decode_str;
use rattler_conda_types::ChannelConfig;
use rattler_networking::{
    Authentication, AuthenticationMiddleware, AuthenticationStorage, LazyClient, MirrorMiddleware,
    authentication_storage::backends::memory::MemoryStorage, mirror_middleware::Mirror,
};
use url::Url;

use super::{SettingsError, lock::CHANNEL};
use crate::cache::Digest;

/// How long a mirror may stay silent, unless `CUPROBE_HTTP_TIMEOUT` says otherwise.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Address {
    /// Without a user or a password. Its path and its query may still hold a token.
    url: Url,
    login: Option<Authentication>,
    patience: Duration,
}

impl Address {
    /// `mirror` is a URL or a folder.
    pub fn of(mirror: Option<&str>) -> Result<Self, SettingsError> {
        let url = match mirror.map(str::trim) {
            None | Some("" | CHANNEL) => {
                let defaults = ChannelConfig::default_with_root_dir(Default::default());
                defaults.channel_alias.join(CHANNEL).ok()
            }
            Some(url) if url.contains("://") => {
                Url::parse(url).ok().filter(|url| ["http", "https", "file"].contains(&url.scheme()))
            }
            Some(folder) => {
                Path::new(folder).canonicalize().ok().and_then(|it| Url::from_file_path(it).ok())
            }
        };
        // The text is not repeated, for it may hold a password.
        let mut url = url.ok_or_else(|| {
            let message = "--channel (CUPROBE_CHANNEL) is neither an http(s) URL nor a folder";
            SettingsError(message.into())
        })?;
        Ok(Self { login: take_login(&mut url), url, patience: patience()? })
    }

    /// What messages call it: a server's name, or a folder's path.
    pub fn name(&self) -> &str {
        self.url.host_str().unwrap_or(self.url.path())
    }

    /// It keeps the server, against which an index's own links are resolved.
    pub fn alias(&self) -> Url {
        let mut alias = self.url.clone();
        if alias.has_host() {
            alias.set_path(&format!("{:.16}/", Digest::of_bytes(self.url.as_str().as_bytes())));
            alias.set_query(None);
            alias.set_fragment(None);
        }
        alias
    }

    /// It sends the login to this server alone, though an index may lead to others.
    pub fn client(&self) -> Result<LazyClient, Box<dyn Error>> {
        let client = reqwest::Client::builder()
            .user_agent(concat!("cuprobe/", env!("CARGO_PKG_VERSION")))
            // It would tell the target of a redirect the whole URL.
            .referer(false)
            .connect_timeout(self.patience)
            .read_timeout(self.patience)
            .build()?;
        let mut logins = AuthenticationStorage::empty();
        logins.add_backend(Arc::new(MemoryStorage::new()));
        if let Some(login) = &self.login {
            logins.store(self.name(), login)?;
        }
        let real =
            Mirror { url: self.url.clone(), no_zstd: false, no_bz2: false, max_failures: None };
        let client = reqwest_middleware::ClientBuilder::new(client)
            .with(MirrorMiddleware::from_map([(self.alias(), vec![real])].into()))
            .with(AuthenticationMiddleware::from_auth_storage(logins));
        Ok(client.build().into())
    }
}

fn take_login(url: &mut Url) -> Option<Authentication> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (username, password) = (decoded(url.username()), decoded(url.password().unwrap_or("")));
    url.set_username("").and(url.set_password(None)).ok()?;
    let is_given = !username.is_empty() || !password.is_empty();
    is_given.then_some(Authentication::BasicHTTP { username, password })
}

fn patience() -> Result<Duration, SettingsError> {
    let text = std::env::var("CUPROBE_HTTP_TIMEOUT").unwrap_or_default();
    match text.trim().parse::<NonZeroU32>() {
        Ok(seconds) => Ok(Duration::from_secs(seconds.get().into())),
        Err(_) if text.trim().is_empty() => Ok(PATIENCE),
        Err(_) => Err(SettingsError(format!(
            "CUPROBE_HTTP_TIMEOUT: `{text}` is not a number of seconds, such as 120"
        ))),
    }
}
