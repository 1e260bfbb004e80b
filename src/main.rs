fn main() -> std::process::ExitCode {
    kirch::cli::main()
}
