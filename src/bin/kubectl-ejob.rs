fn main() -> std::process::ExitCode {
    ejob::plugin::main()
}
