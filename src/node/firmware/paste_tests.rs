//! All of the text here is synthetic. The real captures are read in `tests/cli/firmware.rs`.

use std::fmt::Write;

use proptest::prelude::*;

use super::*;

fn numbers(table: &Table, name: &str) -> [Option<u64>; 3] {
    let parameter = table.get(name).unwrap();
    [&parameter.default, &parameter.running, &parameter.next].map(|cell| cell.as_ref()?.number)
}

#[test]
fn marks_footers_and_a_late_error_leave_the_rows_alone() {
    let tables = tables_in(
        "Device #1:\n----------\n\nDevice type: ConnectX7\nName: N/A\nDevice: 3c:00.0\n\n\
         Configurations:   Default   Current   Next Boot\n\
         *RO     NUM_OF_PF   1 2 2\n \
         RO     SRIOV_EN  False(0) False(0) False(0)\n\
         *       LINK_TYPE_P1  IB(1) IB(1) ETH(2)\n        \
         KEY_BYTES 0x0a0b N/A 0x0a0c\n\
         The '*' shows parameters with next value different from default/current value.\n\
         The 'RO' shows parameters which are for read only and cannot be changed\n\
         -E- Failed to query some of the TLVs:\nFailed to read nv_x\n",
    );
    let [table] = &tables[..] else { panic!("{tables:?}") };
    assert_eq!((table.device.as_deref(), table.board.as_deref()), (Some("0000:3c:00.0"), None));
    let flags = |parameter: &Parameter| (parameter.read_only, parameter.is_pending());
    assert_eq!(
        table.parameters.iter().map(flags).collect::<Vec<_>>(),
        [(true, false), (true, false), (false, true), (false, false)]
    );
    assert_eq!(numbers(table, "KEY_BYTES"), [Some(0xa0b), None, Some(0xa0c)]);
    assert!(table.complaint.as_ref().unwrap().contains("some of the TLVs"));
}

#[test]
fn old_firmware_prints_fewer_columns() {
    let tables = tables_in("Configurations: Default Next Boot\n* NUM_OF_VFS 8 16\n");
    assert_eq!(numbers(&tables[0], "NUM_OF_VFS"), [Some(8), None, Some(16)]);
    assert!(!tables[0].shows_running());
}

#[test]
fn a_row_that_was_cut_short_is_left_out() {
    let tables = tables_in("Configurations: Default Current Next Boot\n NUM_OF_PF 1 1 1\n NUM_OF_VFS 8");
    assert_eq!(tables[0].parameters.len(), 1);
}

#[test]
fn a_set_counts_only_once_it_is_done() {
    let set = "Configurations: Next Boot New\n NUM_OF_VFS 8 16\n Apply new Configuration? (y/n) [n] : y\n";
    assert_eq!(numbers(&tables_in(set)[0], "NUM_OF_VFS")[2], Some(8));
    assert_eq!(numbers(&tables_in(&format!("{set}Applying... Done!"))[0], "NUM_OF_VFS")[2], Some(16));
}

#[test]
fn json_holds_numbers_and_strings() {
    let tables = tables_in(
        r#"{"Device #1": {"device_type": "ConnectX7", "device": "0000:3c:00.0", "tlv_configuration": {
            "NUM_OF_VFS": {"default_value": 8, "current_value": 8, "next_value": 16, "read_only": false},
            "SRIOV_EN": {"next_value": "True(1)", "read_only": true}}}}"#,
    );
    assert_eq!(numbers(&tables[0], "NUM_OF_VFS"), [Some(8), Some(8), Some(16)]);
    assert!(tables[0].get("SRIOV_EN").unwrap().read_only);
}

#[test]
fn interleaved_nodes_are_told_apart() {
    let tables = tables_in("gpu-1: SRIOV_EN True(1)\ngpu-2: SRIOV_EN False(0)\ngpu-1: NUM_PF_MSIX 63\n");
    let seen: Vec<_> = tables.iter().map(|table| (table.node.as_deref(), table.parameters.len())).collect();
    assert_eq!(seen, [(Some("gpu-1"), 2), (Some("gpu-2"), 1)]);
}

#[test]
fn the_output_of_other_tools_is_not_claimed() {
    for text in ["NCCL_IB_TC 106", "rx_bytes: 5\nDevice: x", "GPU0 X PIX SYS", "Name: x\nPort 1", "{}", ""] {
        assert_eq!(tables_in(text), [], "{text}");
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(128))]

    #[test]
    fn every_release_reads_alike(
        (prefix, name_width, value_width) in prop::sample::select(vec![(9, 36, 16), (9, 44, 16), (8, 44, 16), (8, 44, 21), (8, 48, 34)]),
        rows in prop::collection::btree_map("[A-Z]{1,20}_[A-Z0-9_]{1,18}", (prop::option::of("[A-Za-z_]{1,40}"), any::<[u32; 3]>()), 1..12),
    ) {
        let mut text = "Configurations:    Default    Current    Next Boot\n".to_owned();
        for (name, (label, values)) in &rows {
            write!(text, "{:prefix$}{name:name_width$} ", "*").unwrap();
            for value in values {
                let cell = label.as_ref().map_or(value.to_string(), |label| format!("{label}({value})"));
                write!(text, "{cell:0$} ", value_width - 1).unwrap();
            }
            text.push('\n');
        }
        let tables = tables_in(&text);
        prop_assert_eq!(tables[0].parameters.len(), rows.len());
        for (name, (_, values)) in &rows {
            prop_assert_eq!(numbers(&tables[0], name), values.map(|value| Some(value.into())));
        }
    }

    #[test]
    fn any_text_yields_only_sound_names(text in "((Configurations: Next Boot New|Device #1:|a: |-E- |Done!|A_B|\\PC{0,6}| 1| X\\(2\\)|\x1b\\[)\n?){0,30}") {
        for table in tables_in(&text) {
            prop_assert!(!table.parameters.is_empty() && table.parameters.iter().all(|parameter| is_name(&parameter.name)));
        }
    }
}
