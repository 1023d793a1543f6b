//! Holds the source to its layers: imports point one way, and no modules import one another in a circle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use syn::{UseTree, visit::Visit};

/// A module may import from its own layer and from those before it.
const LAYERS: [&[&str]; 6] = [
    &["api", "backoff", "text", "time", "watch_cache"],
    &["planner"],
    &["executor", "index", "metrics"],
    &["shared_flags", "transfer"],
    &["controllers", "plugin"],
    &["benchmark", "operator"],
];
/// The layers before this one must not know clap.
const FIRST_WITH_FLAGS: usize = 3;

/// The segments of a path. For a module they start below `crate`.
type Name = Vec<String>;

#[derive(Default)]
struct Module {
    /// What each name that a `use` brings in stands for.
    aliases: BTreeMap<String, Name>,
    /// Every path that the module mentions outside its tests, as it is written.
    paths: BTreeSet<Name>,
}

#[derive(Default)]
struct Source {
    modules: BTreeMap<Name, Module>,
    /// The module that is being read.
    here: Name,
}

static SOURCE: LazyLock<Source> = LazyLock::new(|| {
    let mut source = Source::default();
    source.module();
    source.read(&src().join("lib.rs"));
    source
});

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

impl Source {
    fn read(&mut self, file: &Path) {
        self.visit_file(&syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap());
    }

    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.here.clone()).or_default()
    }

    fn add_use(&mut self, mut path: Name, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(it) => return self.add_use([path, vec![it.ident.to_string()]].concat(), &it.tree),
            UseTree::Group(it) => return it.items.iter().for_each(|tree| self.add_use(path.clone(), tree)),
            UseTree::Glob(_) => return self.module().paths.extend([path]),
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        self.module().aliases.insert(alias.or(path.last().cloned()).unwrap(), path.clone());
        self.module().paths.insert(path);
    }

    /// syn does not parse what is inside a macro or an attribute, so the paths there are found in its text.
    fn add_tokens(&mut self, tokens: &str) {
        let text = tokens.replace(" :: ", "::");
        let words = text.split(|it: char| !it.is_alphanumeric() && !"_:".contains(it));
        let paths = words.filter(|word| word.contains("::")).map(|word| word.split("::").map(String::from).collect());
        self.module().paths.extend(paths);
    }

    /// Follows a path, through re-exports too, to the module that defines it. One of another crate leads to `from`.
    fn resolve(&self, from: &[String], path: &[String]) -> Name {
        let Some((first, rest)) = path.split_first() else { return from.into() };
        let child = [from, &path[..1]].concat();
        match (first.as_str(), self.modules[from].aliases.get(first)) {
            ("crate", _) => self.resolve(&[], rest),
            ("self", _) => self.resolve(from, rest),
            ("super", _) => self.resolve(&from[..from.len() - 1], rest),
            _ if self.modules.contains_key(&child) => self.resolve(&child, rest),
            (_, Some(full)) if full[0] != *first => self.resolve(from, &[full, rest].concat()),
            _ => from.into(),
        }
    }

    /// Each pair is a module and another that it imports from.
    fn imports(&self) -> BTreeSet<(&Name, Name)> {
        let all =
            self.modules.iter().flat_map(|(name, it)| it.paths.iter().map(move |to| (name, self.resolve(name, to))));
        all.filter(|(from, to)| *from != to).collect()
    }
}

impl Visit<'_> for Source {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let mut lists = item.attrs.iter().filter_map(|it| it.meta.require_list().ok());
        if lists.any(|it| it.path.is_ident("cfg") && it.tokens.to_string() == "test") {
            return;
        }
        self.here.push(item.ident.to_string());
        self.module();
        let stem = src().join(self.here.join("/"));
        match &item.content {
            Some((_, items)) => items.iter().for_each(|item| self.visit_item(item)),
            None if stem.join("mod.rs").exists() => self.read(&stem.join("mod.rs")),
            None => self.read(&stem.with_extension("rs")),
        }
        self.here.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Name::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A path of one segment may be a variable that is named like a module.
        if path.segments.len() > 1 {
            self.module().paths.insert(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.add_tokens(&call.tokens.to_string());
    }

    fn visit_meta_list(&mut self, attribute: &syn::MetaList) {
        self.add_tokens(&attribute.tokens.to_string());
    }

    // `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn layer(module: &[String]) -> usize {
    let Some(top) = module.first() else { return LAYERS.len() };
    LAYERS.iter().position(|layer| layer.contains(&top.as_str())).unwrap_or_else(|| panic!("add {top} to LAYERS"))
}

fn assert_none(what: &str, found: impl Iterator<Item = String>) {
    let found: Vec<_> = found.collect();
    assert!(found.is_empty(), "{what}:\n{}", found.join("\n"));
}

fn describe(from: &[String], to: &[String]) -> String {
    format!("{} imports {}", from.join("::"), to.join("::"))
}

#[test]
fn no_module_imports_from_a_later_layer() {
    let wrong = SOURCE.imports().into_iter().filter(|(from, to)| layer(to) > layer(from));
    assert_none("these imports go against the layers", wrong.map(|(from, to)| describe(from, &to)));
}

#[test]
fn the_inner_layers_do_not_know_clap() {
    let inner = SOURCE.modules.iter().filter(|(name, _)| layer(name) < FIRST_WITH_FLAGS);
    let wrong = inner.filter(|(_, module)| module.paths.iter().any(|path| path[0].starts_with("clap")));
    assert_none("these modules use clap", wrong.map(|(name, _)| name.join("::")));
}

/// An import counts between the two siblings that hold its ends. A folder's `mod.rs` is a sibling of what is in it.
#[test]
fn no_modules_import_one_another_in_a_circle() {
    let siblings = |from: &Name, to: &Name| {
        let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
        [from, to].map(|name| format!("{}/{}", name[..shared].join("/"), name.get(shared).map_or("mod.rs", |it| it)))
    };
    let imports = SOURCE.imports();
    let edges: BTreeSet<_> = imports.iter().map(|(from, to)| siblings(from, to)).collect();
    let leads_back = |[from, to]: [String; 2]| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![&to]);
        while let Some(node) = next.pop() {
            next.extend(edges.iter().filter(|[a, b]| a == node && reached.insert(b)).map(|[_, b]| b));
        }
        reached.contains(&from)
    };
    let wrong = imports.iter().filter(|(from, to)| leads_back(siblings(from, to)));
    assert_none("these imports are part of a circle", wrong.map(|(from, to)| describe(from, to)));
}
