/// The system allocator returns a batch's buffers to the kernel after every layer.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // The hub's transfer library reports on each download unless this is set, and has no other switch.
    // SAFETY: no other thread exists yet.
    unsafe { std::env::set_var("HF_HUB_DISABLE_TELEMETRY", "1") };
    bcl::internal::cli::main()
}
