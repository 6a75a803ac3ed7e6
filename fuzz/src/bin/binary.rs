#![no_main]

tepui_fuzz::fuzz!(tepui_fuzz::Target::Binary);
