fn main() -> std::process::ExitCode {
    ejob::operator::main()
}
