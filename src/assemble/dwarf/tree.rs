//! The entries of one compilation unit, as a tree.

use gimli::{AttributeValue, DwAt, DwTag, EndianSlice, LittleEndian, UnitHeader};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// An entry's origin may have one too.
const MOST_ORIGINS: usize = 4;

pub struct Tree<'a> {
    /// In the order of their offsets, so each comes after its parent.
    pub nodes: Vec<Node<'a>>,
}

pub struct Node<'a> {
    entry: gimli::DebuggingInformationEntry<Reader<'a>>,
    pub parent: Option<usize>,
    children: Vec<usize>,
}

impl<'a> Tree<'a> {
    pub fn new(header: &UnitHeader<Reader<'a>>, abbreviations: &[u8]) -> gimli::Result<Self> {
        let abbreviations = gimli::DebugAbbrev::new(abbreviations, LittleEndian)
            .abbreviations(header.debug_abbrev_offset())?;
        let mut nodes = Vec::<Node<'a>>::new();
        let mut ancestors = Vec::<usize>::new();
        let mut cursor = header.entries(&abbreviations);
        while let Some(entry) = cursor.next_dfs()? {
            ancestors.truncate(entry.depth().max(0) as usize);
            let (index, parent) = (nodes.len(), ancestors.last().copied());
            parent.into_iter().for_each(|parent| nodes[parent].children.push(index));
            nodes.push(Node { entry: entry.clone(), parent, children: Vec::new() });
            ancestors.push(index);
        }
        Ok(Self { nodes })
    }

    pub fn tag(&self, node: usize) -> DwTag {
        self.nodes[node].entry.tag()
    }

    pub fn children(&self, node: usize, tag: DwTag) -> impl Iterator<Item = usize> {
        self.nodes[node].children.iter().copied().filter(move |&child| self.tag(child) == tag)
    }

    pub fn own(&self, node: usize, name: DwAt) -> Option<AttributeValue<Reader<'a>>> {
        self.nodes[node].entry.attr_value(name)
    }

    /// An inlined copy has most attributes from its original, and a definition from its declaration.
    pub fn get(&self, node: usize, name: DwAt) -> Option<AttributeValue<Reader<'a>>> {
        let origin = |&node: &usize| {
            let names = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            names.into_iter().find_map(|name| self.target(self.own(node, name)?))
        };
        let mut line = std::iter::successors(Some(node), origin).take(MOST_ORIGINS);
        line.find_map(|node| self.own(node, name))
    }

    fn target(&self, value: AttributeValue<Reader<'a>>) -> Option<usize> {
        let AttributeValue::UnitRef(offset) = value else { return None };
        self.nodes.binary_search_by_key(&offset, |node| node.entry.offset()).ok()
    }

    pub fn type_of(&self, node: usize) -> Option<usize> {
        self.target(self.get(node, gimli::DW_AT_type)?)
    }

    pub fn number(&self, node: usize, name: DwAt) -> Option<u64> {
        let value = self.get(node, name)?;
        value.udata_value().or(value.sdata_value().map(|signed| signed as u64))
    }

    pub fn text(&self, node: usize, name: DwAt) -> Option<String> {
        match self.get(node, name)? {
            AttributeValue::String(text) => Some(text.to_string_lossy().into()),
            _ => None,
        }
    }

    pub fn name(&self, node: usize) -> Option<String> {
        self.text(node, gimli::DW_AT_name)
    }
}
