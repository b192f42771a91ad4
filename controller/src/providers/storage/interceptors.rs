//! Ways round answers of some stores that the SDK cannot cope with.

use aws_sdk_s3::{
    config::{
        ConfigBag, Intercept, RuntimeComponents,
        interceptors::{
            BeforeDeserializationInterceptorContextMut as Answer,
            BeforeTransmitInterceptorContextMut as Request,
        },
    },
    error::BoxError,
    primitives::SdkBody,
};
use http_body_util::BodyExt;

/// Ceph encodes the keys of a page, but not the copy of the last one that marks the next page. A
/// tenant could thus make a page unreadable, by a key with U+FFFE or U+FFFF.
#[derive(Debug)]
pub struct LegalXml;

impl Intercept for LegalXml {
    fn name(&self) -> &'static str {
        "LegalXml"
    }

    fn modify_before_deserialization(
        &self,
        answer: &mut Answer<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let mut last_two = [0; 2];
        // Both become U+FFFD, which differs only in its last byte.
        let mut legal = move |byte: u8| {
            let is_illegal = last_two == [0xef, 0xbf] && byte >= 0xbe;
            last_two = [last_two[1], byte];
            if is_illegal { 0xbd } else { byte }
        };
        let body = answer.response_mut().take_body().map_frame(move |frame| {
            frame.map_data(|bytes| bytes.into_iter().map(&mut legal).collect())
        });
        *answer.response_mut().body_mut() = SdkBody::from_body_1_x(body);
        Ok(())
    }
}

/// For a call that may leave its connection unfit for the next.
#[derive(Debug)]
pub struct CloseConnection;

impl Intercept for CloseConnection {
    fn name(&self) -> &'static str {
        "CloseConnection"
    }

    // After signing, since a proxy may drop this header.
    fn modify_before_transmit(
        &self,
        request: &mut Request<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        request.request_mut().headers_mut().insert("connection", "close");
        Ok(())
    }
}
