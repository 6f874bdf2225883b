//! Turns the bundled compiler into QuickJS bytecode, which the library embeds.

fn main() {
    scoria_common::build::embed("compiler");
    scoria_common::build::link_for_loading();
}
