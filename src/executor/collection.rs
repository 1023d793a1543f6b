//! Builds requests with kube's builders. They are sent by [`Cluster`](super::Cluster) and not by kube's `Api`, which
//! knows nothing of our timeouts, rate limit and lease.

use http::uri::Uri;
use kube::{
    Resource,
    api::{AttachParams, DeleteParams, GetParams, ListParams, LogParams, Patch, PatchParams, PostParams},
    core::{self, ApiResource, request::Error},
};
use serde::Serialize;

use super::unanswered;
use crate::api::{error::ApiError, raw::RawObject};

/// The objects of one kind, in one namespace or in the whole cluster.
pub struct Collection(core::Request);

/// A request that has yet to be sent. If it could not be built, sending it gives that error.
pub struct Request(Result<http::Request<Vec<u8>>, Error>);

impl Collection {
    pub fn new(resource: &ApiResource, namespace: Option<&str>) -> Collection {
        Collection(core::Request::new(RawObject::url_path(resource, namespace)))
    }

    /// For a kind that is built into Kubernetes.
    pub fn of<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Collection {
        Collection(core::Request::new(K::url_path(&(), namespace)))
    }

    pub fn pods(namespace: &str) -> Collection {
        Collection::of::<k8s_openapi::api::core::v1::Pod>(Some(namespace))
    }

    pub fn get(&self, name: &str) -> Request {
        Request(self.0.get(name, &GetParams::default()))
    }

    pub fn list(&self, params: &ListParams) -> Request {
        Request(self.0.list(params))
    }

    pub fn logs(&self, name: &str, params: &LogParams) -> Request {
        Request(self.0.logs(name, params))
    }

    pub fn exec(&self, name: &str, command: &[String], params: &AttachParams) -> Request {
        Request(self.0.exec(name, command, params))
    }

    pub fn create(&self, object: &impl Serialize) -> Request {
        self.create_with(&PostParams::default(), object)
    }

    pub fn create_with(&self, params: &PostParams, object: &impl Serialize) -> Request {
        Request(encode(object).and_then(|body| self.0.create(params, body)))
    }

    pub fn replace(&self, name: &str, object: &impl Serialize) -> Request {
        Request(encode(object).and_then(|body| self.0.replace(name, &PostParams::default(), body)))
    }

    pub fn merge(&self, name: &str, patch: impl Serialize) -> Request {
        Request(self.0.patch(name, &PatchParams::default(), &Patch::Merge(patch)))
    }

    pub fn patch_subresource(
        &self,
        name: &str,
        subresource: &str,
        params: &PatchParams,
        patch: Patch<impl Serialize>,
    ) -> Request {
        Request(self.0.patch_subresource(subresource, name, params, &patch))
    }

    pub fn delete(&self, name: &str, params: &DeleteParams) -> Request {
        Request(self.0.delete(name, params))
    }
}

impl Request {
    /// Asks discovery for the API groups.
    pub fn groups() -> Request {
        Request(core::Request::new("/apis").list(&ListParams::default()))
    }

    /// Asks discovery for the versions of an API group.
    pub fn versions(group: &str) -> Request {
        Request(core::Request::new("/apis").get(group, &GetParams::default()))
    }

    /// Asks discovery for the resources in one version of an API group.
    pub fn resources(group: &str, version: &str) -> Request {
        Request(match group {
            "" => core::Request::new("/api").get(version, &GetParams::default()),
            _ => core::Request::new("/apis").get_subresource(version, group),
        })
    }

    /// Asks a Service for a page, through the API server's proxy. Nothing is escaped.
    pub fn through_service(namespace: &str, service: &str, page: &str, headers: &[(&str, &str)]) -> Request {
        let request = http::Request::get(format!("/api/v1/namespaces/{namespace}/services/{service}/proxy/{page}"));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        Request(request.body(Vec::new()).map_err(Error::BuildRequest))
    }

    /// Has the server refuse a field that it does not know. kube's builders offer that only for a patch.
    pub fn strict(self) -> Request {
        self.with_parameter("fieldValidation", "Strict")
    }

    /// For a query parameter that kube's builders lack. The value is not escaped.
    pub(super) fn with_parameter(self, name: &str, value: &str) -> Request {
        Request(self.0.and_then(|mut request| {
            let separator = if request.uri().query().is_some() { '&' } else { '?' };
            let uri = Uri::try_from(format!("{}{separator}{name}={value}", request.uri()));
            *request.uri_mut() = uri.map_err(|error| Error::BuildRequest(error.into()))?;
            Ok(request)
        }))
    }

    pub(super) fn is_write(&self) -> bool {
        self.0.as_ref().is_ok_and(|request| request.method() != http::Method::GET)
    }

    pub(super) fn build(self) -> Result<http::Request<Vec<u8>>, ApiError> {
        self.0.map_err(|error| unanswered(&error))
    }
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>, Error> {
    serde_json::to_vec(object).map_err(Error::SerializeBody)
}
