/// A check makes some hundred small allocations. With the system's allocator they are a fifth of its cost.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sayso::run()
}
