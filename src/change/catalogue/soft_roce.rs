use crate::change::setting::Setting;

pub fn settings() -> Vec<Setting> {
    Vec::new()
}
