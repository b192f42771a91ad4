//! Tokens, sessions, and what another site can make a browser do.

use anyhow::ensure;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use tenure_tests::portal::{Person, World};
use tenure_tests::{eventually, text, unique};

use super::client::{call, get};
use super::world;

/// Fills in Keycloak's form. Gives the URL that it sends the browser back to, and the portal's cookie.
fn authorize(world: &World, person: &Person, next: &str) -> (String, String) {
    let begun = get(&format!("{}/auth/login?next={next}", world.url), &[]);
    assert!(begun.header("location").contains("code_challenge_method=S256"), "{begun:?}");
    let mut page = get(begun.header("location"), &[]);
    let session = page.cookies();
    // With Organizations, the name and the password are on two pages.
    while page.status == 200 {
        assert!(!page.text.contains("Invalid username"), "{}", page.text);
        page = page
            .submit(&session, format!("username={}&password={}", person.username, person.password));
    }
    (page.header("location").into(), begun.cookies())
}

#[test]
fn expired_forged_and_foreign_tokens_are_refused() {
    let Some(world) = world() else { return };
    let (realm, person) = (world.realm(), &world.people.outsider);
    let me = |token: &str| {
        get(&format!("{}/api/v1/me", world.url), &[("authorization", &format!("Bearer {token}"))])
    };
    let tokens = |client: &str| realm.tokens(client, &person.username, &person.password).unwrap();
    let good = tokens(&world.clients.api);
    assert_eq!(me(text(&good["access_token"])).expect(200)["name"], person.username);

    let [header, payload, signature] =
        text(&good["access_token"]).split('.').collect::<Vec<_>>()[..]
    else {
        panic!("not a JWT")
    };
    let with = |part: &str, field: &str, value: &str| {
        let mut json: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(part).unwrap()).unwrap();
        json[field] = value.into();
        BASE64_URL_SAFE_NO_PAD.encode(json.to_string())
    };
    let as_admin = with(payload, "preferred_username", &world.people.admin.username);
    let unsigned = "is not signed by a key of the realm";
    for (token, why) in [
        (format!("{header}.{as_admin}.{signature}"), unsigned),
        (format!("{}.{payload}.{signature}", with(header, "alg", "HS256")), unsigned),
        (format!("{}.{payload}.{signature}", with(header, "kid", "another")), unsigned),
        (format!("{}.{as_admin}.", with(header, "alg", "none")), "is not a signed JWT"),
        (text(&good["refresh_token"]).into(), unsigned),
        // The API server takes this one.
        (text(&tokens("kubernetes")["id_token"]).into(), "lacks the audience"),
        (text(&tokens("kubernetes")["access_token"]).into(), "lacks the audience"),
    ] {
        let answer = me(&token);
        assert_eq!(answer.header("www-authenticate"), "Bearer", "{why}");
        answer.refused("Unauthenticated", why);
    }

    let mut brief =
        realm.get(&format!("/clients?clientId={}", world.clients.api)).unwrap()[0].take();
    let mappers = brief["protocolMappers"].as_array_mut().unwrap();
    mappers.iter_mut().for_each(|mapper| mapper["id"] = Value::Null);
    let changes = json!({"id": null, "clientId": unique("brief"), "attributes": {"access.token.lifespan": "1"}});
    json_patch::merge(&mut brief, &changes);
    realm.post("/clients", &brief).unwrap();
    let token = tokens(text(&brief["clientId"]))["access_token"].take();
    let expired = eventually("the token to expire", || {
        let answer = me(text(&token));
        ensure!(answer.status != 200);
        Ok(answer)
    });
    expired.refused("Unauthenticated", "has expired");
}

#[test]
fn a_session_writes_only_from_the_portals_origin_and_ends_with_its_logout() {
    let Some(world) = world() else { return };
    let (url, person) = (&world.url, &world.people.operator);
    let (callback, attempt) = authorize(&world, person, "/tenants%3Fsearch%3Da");
    // Somebody else's browser cannot be signed in with this login.
    let planted = get(&callback, &[]);
    assert_eq!(
        (planted.header("location"), &*planted.cookies()),
        ("/signed-out?error=expired", "")
    );
    let signed_in = get(&callback, &[("cookie", &attempt)]);
    assert_eq!(signed_in.header("location"), format!("{url}/tenants?search=a"));
    let set = signed_in.headers.get_all("set-cookie").iter().map(|it| it.to_str().unwrap());
    let set = Vec::from_iter(set.filter(|it| it.starts_with("tenure-session=")));
    assert!(
        set[0].contains("HttpOnly") && set[0].contains("SameSite=Lax") && !set[0].contains("eyJ"),
        "{set:?}"
    );

    let (cookie, me) = (signed_in.cookies(), format!("{url}/api/v1/me"));
    assert_eq!(get(&me, &[("cookie", &cookie)]).expect(200)["name"], person.username);
    let tampered = cookie.replacen('=', "=AAAA", 1);
    get(&me, &[("cookie", &tampered)]).refused("Unauthenticated", "sign in");

    let (name, logout) = (unique("csrf"), format!("{url}/auth/logout"));
    let (tenants, body) = (format!("{url}/api/v1/tenants"), json!({"name": name, "spec": {}}));
    for origin in [&[][..], &[("origin", "null")], &[("origin", "http://127.0.0.1:1")]] {
        let headers = [&[("cookie", &*cookie)], origin].concat();
        call("POST", &tenants, &headers, &body).refused("CrossSite", "may write only from");
        call("POST", &logout, &headers, &Value::Null).refused("CrossSite", "may write only from");
    }
    assert!(world.registry.row(&name).is_err());
    let own = [("cookie", &*cookie), ("origin", url)];
    assert_eq!(call("POST", &tenants, &own, &body).expect(202)["requestedBy"], person.user());

    call("POST", &logout, &own, &Value::Null).expect(204);
    get(&me, &[("cookie", &cookie)]).refused("Unauthenticated", "session has ended");
    // A code is good once.
    let replayed = get(&callback, &[("cookie", &attempt)]);
    assert_eq!(replayed.header("location"), "/signed-out?error=refused");
}

#[test]
fn a_login_never_leads_to_another_site() {
    let Some(world) = world() else { return };
    let login = |next| get(&format!("{}/auth/login?next={next}", world.url), &[]);
    for foreign in
        ["https://evil.example/", "//evil.example", "/%5Cevil.example", "/%09/evil.example"]
    {
        login(foreign).refused("BadRequest", "next must be a path of this portal");
    }
    assert!(login("/tenants").header("location").starts_with(&world.realm().issuer()));
}
