fn main() -> std::process::ExitCode {
    bcl::cli::main()
}
