//! Compiles the protocol's messages, with no need of `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors =
        protox::compile(["duly/v1/controller.proto", "duly/v1/supervisor.proto"], ["proto"])?;
    prost_build::Config::new()
        .boxed(".duly.v1.Petition.call.submit")
        .boxed(".duly.v1.Petition.call.trial")
        .boxed(".duly.v1.Petition.call.change")
        .boxed(".duly.v1.Petition.call.attach")
        .boxed(".duly.v1.Change.kind.amend")
        .boxed(".duly.v1.Order.kind.launch")
        .boxed(".duly.v1.Change.kind.configure")
        .boxed(".duly.v1.Change.kind.rearrange")
        .boxed(".duly.v1.Waiting.detail.breach")
        .boxed(".duly.v1.Refusal.breach")
        .boxed(".duly.v1.Ending.spread")
        .boxed(".duly.v1.Finished.extras")
        .boxed(".duly.v1.Finished.totals")
        .boxed(".duly.v1.TaskExit.extras")
        .boxed(".duly.v1.LayoutReply.answer.laid_out")
        .boxed(".duly.v1.TrialReply.answer.trial")
        .compile_fds(descriptors)?;
    Ok(())
}
