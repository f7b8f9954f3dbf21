//! Reads all pages of a server's lists.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use http::StatusCode;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    PinKind, definitions::Definitions, failure::Failure, request::Request, session::Session,
};

pub(crate) const LIST_TIMEOUT: Duration = Duration::from_secs(60);
const FOR_OTHER_LISTS: Duration = Duration::from_secs(20);
const METHOD_NOT_FOUND: i64 = -32601;
const MAX_PAGES: usize = 1000;
const MAX_LIST_BYTES: usize = 16 << 20;

pub(crate) type Lists = BTreeMap<PinKind, Definitions>;

/// Only a flaw in the list of tools fails all. Another list that is refused, or unusable, is empty.
pub(crate) async fn list(session: &Session, kinds: &[PinKind]) -> Result<Lists, Failure> {
    let mut lists = Lists::new();
    for &kind in kinds {
        let listed = match list_of(kind, session).await {
            Err(
                failure @ (Failure::Refused { .. }
                | Failure::Unlisted(_)
                | Failure::Malformed
                | Failure::TooLarge
                // A token may have the scope of the tools alone.
                | Failure::Unauthorised { status: StatusCode::FORBIDDEN, .. }),
            ) if kind != PinKind::Tool || has_only_others(session) => {
                let mut none = Definitions::new(kind);
                // Many servers that have resources have no templates, and no method for them.
                if !matches!(failure, Failure::Refused { code: METHOD_NOT_FOUND, .. }) {
                    none.note(&not_listed(kind, &failure));
                }
                none
            }
            listed => listed?,
        };
        lists.insert(kind, listed);
    }
    Ok(lists)
}

/// All that it offers. Once it has listed its tools, any failure is only a flaw in another list.
pub(crate) async fn list_for_pin(session: &Session) -> Result<Lists, Failure> {
    let in_time = async |kind, patience| {
        timeout(patience, list(session, &[kind]))
            .await
            .unwrap_or(Err(Failure::silent_for(patience)))
    };
    let mut lists = in_time(PinKind::Tool, LIST_TIMEOUT).await?;
    for kind in
        PinKind::ALL.into_iter().filter(|kind| *kind != PinKind::Tool && session.offers(*kind))
    {
        match in_time(kind, FOR_OTHER_LISTS).await {
            Ok(listed) => lists.extend(listed),
            Err(failure) => lists
                .entry(kind)
                .or_insert(Definitions::new(kind))
                .note(&not_listed(kind, &failure)),
        }
    }
    Ok(lists)
}

fn not_listed(kind: PinKind, failure: &Failure) -> String {
    format!("its {}s are not listed: {failure}", kind.as_str())
}

fn has_only_others(session: &Session) -> bool {
    !session.offers(PinKind::Tool) && PinKind::ALL.into_iter().any(|kind| session.offers(kind))
}

async fn list_of(kind: PinKind, session: &Session) -> Result<Definitions, Failure> {
    let name = kind.list();
    let unusable = |why: String| Err(Failure::Unlisted(why));
    let mut definitions = Definitions::new(kind);
    let mut cursors = HashSet::new();
    let mut bytes = 0;
    let mut params = json!({});
    for _ in 0..MAX_PAGES {
        // An empty cursor is a cursor, though many servers mean the end by it.
        let may_be_over = params["cursor"] == "";
        let mut request = Request::new(session.link.next_id(), kind.list_method(), params);
        let mut page = match session.request(&mut request).await {
            Err(Failure::Refused { .. } | Failure::Rejected(_)) if may_be_over => {
                return Ok(definitions);
            }
            Err(failure @ Failure::NoAnswer(_)) if may_be_over => {
                definitions
                    .note(&format!("its list may lack {name}: for an empty cursor {failure}"));
                return Ok(definitions);
            }
            page => page?,
        };
        let tools = match page.get_mut(name).map(Value::take) {
            Some(Value::Array(tools)) => tools,
            // Go writes an empty list so.
            Some(Value::Null) => Vec::new(),
            _ => return unusable(format!("its list has no `{name}`")),
        };
        let cursor =
            page.get("nextCursor").filter(|cursor| cursor.is_string() || cursor.is_number());
        bytes += tools.iter().map(|tool| tool.to_string().len()).sum::<usize>();
        bytes += cursor.map_or(0, |cursor| cursor.to_string().len());
        if bytes > MAX_LIST_BYTES {
            return unusable(format!("its list is larger than {} MiB", MAX_LIST_BYTES >> 20));
        }
        let has_news = definitions.add(tools);
        let Some(cursor) = cursor else { return Ok(definitions) };
        if !cursors.insert(cursor.to_string()) && !has_news {
            if !may_be_over {
                definitions.note(&format!(
                    "its list leads back to a page that it has given, and may lack {name}"
                ));
            }
            return Ok(definitions);
        }
        params = json!({ "cursor": cursor });
    }
    unusable(format!("its list goes on for more than {MAX_PAGES} pages"))
}
