//! The portal's API as a program calls it.

use std::time::{Duration, Instant};

use anyhow::ensure;
use http::HeaderMap;
use parking_lot::Mutex;
use regex::Regex;
use serde_json::{Value, json};
use tenure_tests::ca::{self, Ca};
use tenure_tests::portal::{Person, World};
use tenure_tests::{block_on, eventually, items, text};

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

/// One call, which follows no redirect and keeps no cookie. A null body is none.
pub fn call(method: &str, url: &str, headers: &[(&str, &str)], body: &Value) -> Answer {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    send(method, url, &[headers, &[("content-type", "application/json")]].concat(), body)
}

pub fn get(url: &str, headers: &[(&str, &str)]) -> Answer {
    call("GET", url, headers, &Value::Null)
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: String) -> Answer {
    let http = ca::http_client(&Ca::sandbox().pem()).unwrap().timeout(Duration::from_secs(120));
    let http = http.redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let request = http.request(method.parse().unwrap(), url).body(body);
    let request = headers.iter().fold(request, |request, (name, it)| request.header(*name, *it));
    block_on(async {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Answer { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    })
}

impl Answer {
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    /// It is a problem with this code, whose detail has `why`.
    #[track_caller]
    pub fn refused(self, code: &str, why: &str) -> Value {
        assert_eq!(self.header("content-type"), "application/problem+json", "{self:?}");
        assert_eq!(
            (text(&self.json["code"]), &self.json["status"]),
            (code, &json!(self.status)),
            "{}",
            self.text
        );
        assert!(text(&self.json["detail"]).contains(why), "{}", self.text);
        self.json
    }

    /// The cookies that it sets, as a request sends them.
    pub fn cookies(&self) -> String {
        let set = self.headers.get_all("set-cookie").iter().map(|it| it.to_str().unwrap());
        let pairs = set.filter_map(|it| it.split(';').next()).filter(|it| !it.ends_with('='));
        Vec::from_iter(pairs).join("; ")
    }

    /// Posts the form of this page.
    pub fn submit(&self, cookies: &str, form: String) -> Answer {
        let action = Regex::new(r#"<form[^>]* action="([^"]+)""#).unwrap().captures(&self.text);
        let action = action.unwrap_or_else(|| panic!("no form: {self:?}"))[1].replace("&amp;", "&");
        let headers = [("cookie", cookies), ("content-type", "application/x-www-form-urlencoded")];
        send("POST", &action, &headers, form)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub struct Client<'a> {
    world: &'a World,
    person: Person,
    token: Mutex<Option<(String, Instant)>>,
}

impl<'a> Client<'a> {
    pub fn of(world: &'a World, person: &Person) -> Self {
        Self { world, person: person.clone(), token: Mutex::default() }
    }

    pub fn call(&self, method: &str, path: &str, etag: &str, body: &Value) -> Answer {
        let mut token = self.token.lock();
        token.take_if(|(_, since)| since.elapsed() > Duration::from_secs(120));
        let new = || {
            (format!("Bearer {}", self.world.access_token(&self.person).unwrap()), Instant::now())
        };
        let bearer = token.get_or_insert_with(new).0.clone();
        drop(token);
        let headers = [("authorization", &*bearer), ("if-match", etag)];
        let headers = &headers[..if etag.is_empty() { 1 } else { 2 }];
        call(method, &format!("{}/api/v1{path}", self.world.url), headers, body)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.call("GET", path, "", &Value::Null)
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.call("POST", path, "", &body)
    }

    pub fn view(&self, name: &str) -> Value {
        self.get(&format!("/tenants/{name}")).expect(200)
    }

    /// A write to `/tenants/NAME` and `rest`, of the tenant as it is now.
    pub fn write(&self, method: &str, name: &str, rest: &str, body: Value) -> Answer {
        self.call(method, &format!("/tenants/{name}{rest}"), text(&self.view(name)["etag"]), &body)
    }

    /// Replaces the spec with itself and this merge patch.
    pub fn edit(&self, name: &str, patch: Value) -> Answer {
        let mut spec = self.view(name)["spec"].take();
        json_patch::merge(&mut spec, &patch);
        self.write("PUT", name, "", json!({"spec": spec}))
    }

    pub fn delete(&self, name: &str) -> Answer {
        self.write("DELETE", name, &format!("?confirm={name}"), Value::Null)
    }

    /// Waits until `pointer` has this value in what `path` gives.
    #[track_caller]
    pub fn wait_at(&self, path: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        eventually(&format!("{pointer} of {path} to be {value}"), || {
            let answer = self.get(path).json;
            ensure!(
                answer.pointer(pointer) == Some(&value),
                "{answer:#}\n{}",
                self.world.worker.log_tail(5)
            );
            Ok(answer)
        })
    }

    /// Waits until the tenant's latest request has succeeded, and gives its view.
    #[track_caller]
    pub fn wait_done(&self, name: &str) -> Value {
        let view = eventually(&format!("the request for {name} to end"), || {
            let view = self.get(&format!("/tenants/{name}")).json;
            ensure!(
                view["request"]["finishedAt"].is_string(),
                "{view:#}\n{}",
                self.world.worker.log_tail(5)
            );
            Ok(view)
        });
        assert_eq!(view["request"]["outcome"], "Succeeded", "{view:#}");
        view
    }

    pub fn wait_all_up(&self) {
        self.wait_at("/status", "", json!({"apiServer": "Up", "registry": "Up", "temporal": "Up"}));
        eventually("the portal's watches", || {
            ensure!(self.get("/retained").status == 200);
            Ok(())
        });
    }

    /// Oldest first, each as its kind and its outcome.
    pub fn history(&self, name: &str) -> Vec<String> {
        let history = self.get(&format!("/tenants/{name}/history")).expect(200);
        let told = |it: &Value| format!("{} {}", text(&it["kind"]), text(&it["outcome"]));
        items(&history["items"]).iter().rev().map(told).collect()
    }
}

/// One field of each item.
pub fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list).iter().map(|item| text(&item[field])).collect()
}
