//! The benchmark's controller, written on kube-rs. Usage: kube-rs NAMESPACE REPORT_EVERY

mod widget;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::{Action, Config, Controller};
use kube::runtime::{WatchStreamExt, predicates, reflector, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use widget::Widget;

const WORKERS: u16 = 5;

struct Context {
    api: Api<Widget>,
    report_every: u64,
    count: AtomicU64,
}

async fn reconcile(widget: Arc<Widget>, context: Arc<Context>) -> Result<Action, kube::Error> {
    let generation = widget.metadata.generation;
    if widget.status.as_ref().and_then(|s| s.observed_generation) != generation {
        let patch = json!({"status": {"observedGeneration": generation, "phase": "Ready"}});
        let (name, params) = (widget.name_any(), PatchParams::default());
        let patch = Patch::Merge(patch);
        context.api.patch_status(&name, &params, &patch).await?;
    }
    let count = context.count.fetch_add(1, Ordering::Relaxed) + 1;
    if count.is_multiple_of(context.report_every) {
        println!("reconciled {count}");
    }
    Ok(Action::await_change())
}

fn retry(_: Arc<Widget>, _: &kube::Error, _: Arc<Context>) -> Action {
    Action::requeue(Duration::from_secs(1))
}

// One thread: the work is I/O, and passing tasks between threads would only cost CPU.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [namespace, report_every] = arguments.as_slice() else {
        return Err("usage: kube-rs NAMESPACE REPORT_EVERY".into());
    };
    let api = Api::<Widget>::namespaced(Client::try_default().await?, namespace);

    let (reader, writer) = reflector::store();
    let changes = watcher(api.clone(), watcher::Config::default())
        .default_backoff()
        .modify(|widget| widget.metadata.managed_fields = None)
        .reflect(writer)
        .applied_objects()
        .predicate_filter(predicates::generation, Default::default());

    let context = Context {
        api,
        report_every: report_every.parse()?,
        count: AtomicU64::new(0),
    };
    Controller::for_stream(changes, reader)
        .with_config(Config::default().concurrency(WORKERS))
        .run(reconcile, retry, Arc::new(context))
        .for_each(|outcome| async {
            if let Err(error) = outcome {
                eprintln!("{error:?}");
            }
        })
        .await;
    Ok(())
}
