//! Making a managed member, which Keycloak's admin API cannot do: she registers by an invitation.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use regex::Regex;
use serde_json::json;
use tenure_tests::portal::World;
use tenure_tests::{text, unique};

use super::client::{get, send};

/// Gives her id.
pub fn register_managed_member(world: &World, slug: &str) -> String {
    let (realm, name) = (world.realm(), unique("invited"));
    let mailbox = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = mailbox.local_addr().unwrap().port().to_string();
    let server = json!({"host": "127.0.0.1", "port": port, "from": "keycloak@users.example"});
    realm.put("", &json!({"smtpServer": server})).unwrap();
    let mail = std::thread::spawn(move || receive(&mailbox));

    let login = [("content-type", "application/x-www-form-urlencoded")];
    let form = format!(
        "grant_type=client_credentials&client_id=tenure&client_secret={}",
        realm.client_secret()
    );
    let token =
        send("POST", &format!("{}/protocol/openid-connect/token", realm.issuer()), &login, form)
            .expect(200);
    let (bearer, organization) =
        (format!("Bearer {}", text(&token["access_token"])), realm.organization(slug).unwrap());
    let invite = format!(
        "{}/admin/realms/{}/organizations/{}/members/invite-user",
        realm.url(),
        realm.name(),
        text(&organization["id"])
    );
    let email = format!("email={name}%40users.example");
    send("POST", &invite, &[login[0], ("authorization", &bearer)], email.clone()).expect(204);

    // Keycloak escapes even the plain part as HTML.
    let mail = mail.join().unwrap().replace("&#61;", "=").replace("&amp;", "&");
    let page = get(Regex::new(r"https://\S+").unwrap().find(&mail).unwrap().as_str(), &[]);
    let form = format!(
        "{email}&username={name}&firstName=Ivy&lastName=Example&password={name}&password-confirm={name}"
    );
    page.submit(&page.cookies(), form).expect(302);
    text(&realm.get(&format!("/users?exact=true&username={name}")).unwrap()[0]["id"]).into()
}

/// As little SMTP as takes one message.
fn receive(mailbox: &TcpListener) -> String {
    let (mut stream, _) = mailbox.accept().unwrap();
    let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
    let (mut say, mut mail) = (|code| write!(stream, "{code} ok\r\n").unwrap(), String::new());
    say(220);
    while let Some(line) = lines.next() {
        if line == "DATA" {
            say(354);
            mail =
                lines.by_ref().take_while(|line| line != ".").map(|line| line + "\r\n").collect();
        }
        say(if line == "QUIT" { 221 } else { 250 });
    }
    mail
}
