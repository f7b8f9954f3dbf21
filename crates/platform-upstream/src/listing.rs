//! Reads all pages of a server's tools.

use std::{collections::HashSet, time::Duration};

use serde_json::{Value, json};

use crate::{definitions::Definitions, failure::Failure, request::Request, session::Session};

pub(crate) const LIST_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 1000;
const MAX_LIST_BYTES: usize = 16 << 20;

pub(crate) async fn list(session: &Session) -> Result<Definitions, Failure> {
    let unusable = |why: String| Err(Failure::Unlisted(why));
    let mut definitions = Definitions::default();
    let mut cursors = HashSet::new();
    let mut bytes = 0;
    let mut params = json!({});
    for _ in 0..MAX_PAGES {
        // An empty cursor is a cursor, though many servers mean the end by it.
        let may_be_over = params["cursor"] == "";
        let mut request = Request::new(session.link.next_id(), "tools/list", params);
        let mut page = match session.request(&mut request).await {
            Err(Failure::Refused { .. } | Failure::Rejected(_)) if may_be_over => {
                return Ok(definitions);
            }
            Err(failure @ Failure::NoAnswer(_)) if may_be_over => {
                definitions
                    .note(&format!("its list may lack tools: for an empty cursor {failure}"));
                return Ok(definitions);
            }
            page => page?,
        };
        let tools = match page.get_mut("tools").map(Value::take) {
            Some(Value::Array(tools)) => tools,
            // Go writes an empty list so.
            Some(Value::Null) => Vec::new(),
            _ => return unusable("its list has no `tools`".to_owned()),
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
                definitions
                    .note("its list leads back to a page that it has given, and may lack tools");
            }
            return Ok(definitions);
        }
        params = json!({ "cursor": cursor });
    }
    unusable(format!("its list goes on for more than {MAX_PAGES} pages"))
}
