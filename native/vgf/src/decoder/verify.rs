//! Checks a whole FlatBuffer against its schema once, so that damage is refused instead of being read as empty.

use super::flatbuffer::{Place, Table, Vector};
use crate::report::{Result, ensure};
use crate::schema::Kind;

/// Tables may be shared, so a small buffer can describe a huge tree. This bounds the walk; the schema bounds its depth.
const MAX_VISITS: usize = 1 << 22;

pub fn verify(section: &[u8], root: &'static [Kind], name: &str) -> Result {
    ensure!(section.as_ptr().addr().is_multiple_of(4), "the VGF {name} is not aligned to 4 bytes in memory");
    Verifier { name, visits: 0 }.value(Place::start_of(section), Kind::Table(root), 0)
}

struct Verifier<'a> {
    name: &'a str,
    visits: usize,
}

impl Verifier<'_> {
    fn check(&self, sound: bool, place: Place, fault: &str) -> Result {
        ensure!(sound, "the VGF {} is damaged at byte {}: {fault}", self.name, place.position());
        Ok(())
    }

    /// `tag` is the preceding field, which chooses a union's table.
    fn value(&mut self, place: Place, kind: Kind, tag: u8) -> Result {
        match kind {
            Kind::Choice(count) => {
                self.check(place.bytes(1).is_some_and(|byte| byte[0] < count), place, "unknown type")
            }
            Kind::Scalar(bytes) => self.check(place.bytes(bytes).is_some(), place, "a number lies outside"),
            Kind::Scalars(bytes) => self.vector(place, bytes).map(drop),
            Kind::Text => self.check_text(place),
            Kind::Texts => self.each(place, Kind::Text),
            Kind::Table(fields) => self.table(place, fields),
            Kind::Tables(fields) => self.each(place, Kind::Table(fields)),
            // A member that a later version added is passed over.
            Kind::Union(members) => match members.get(usize::from(tag).wrapping_sub(1)) {
                Some(fields) => self.table(place, fields),
                None => Ok(()),
            },
        }
    }

    fn follow<'a>(&mut self, offset: Place<'a>) -> Result<Place<'a>> {
        self.visits += 1;
        ensure!(self.visits <= MAX_VISITS, "the VGF {} has more than {MAX_VISITS} entries, the limit", self.name);
        let target = offset.follow();
        let sound = offset.u32() != 0 && target.bytes(4).is_some() && target.position().is_multiple_of(4);
        self.check(sound, offset, "an offset is out of range or misaligned")?;
        Ok(target)
    }

    fn vector<'a>(&mut self, offset: Place<'a>, element_bytes: usize) -> Result<Vector<'a>> {
        let vector = Vector(self.follow(offset)?);
        self.check(vector.elements(element_bytes).is_some(), vector.0, "a list runs past the end")?;
        Ok(vector)
    }

    fn check_text(&mut self, offset: Place) -> Result {
        let text = self.vector(offset, 1)?;
        self.check(text.is_terminated(), text.0, "a string has no terminator")
    }

    fn each(&mut self, offset: Place, kind: Kind) -> Result {
        let vector = self.vector(offset, 4)?;
        (0..vector.len() as u32).try_for_each(|index| self.value(vector.at(index, "entry"), kind, 0))
    }

    fn table(&mut self, offset: Place, fields: &[Kind]) -> Result {
        let table = Table(self.follow(offset)?);
        self.check(table.vtable().is_some(), table.0, "a table has no layout")?;
        let mut tag = 0;
        for (slot, &kind) in fields.iter().enumerate() {
            let field = table.slot(slot);
            if let Some(place) = field {
                self.value(place, kind, tag)?;
            }
            [tag] = field.unwrap_or_default().read();
        }
        Ok(())
    }
}
