//! Sidecars, thumbnails, and a photo's page.

use crate::external::shell;
use crate::support::*;
use crate::texts::found;

fn thumbnail_size(client: &Client, path: &str) -> (u32, u32) {
    let picture = image::load_from_memory(
        &client
            .get(&format!("{path}?thumbnail"))
            .assert_status(200)
            .body,
    )
    .unwrap();
    (picture.width(), picture.height())
}

#[test]
fn a_sidecar_describes_its_photo_to_those_who_may_read_both() {
    let mut server = TestServer::start();
    let (demo, visitor) = (server.user("demo"), server.anonymous());
    let keywords = |client: &Client| {
        client.select("SELECT ?keyword { [] exif:model [] ; dc:subject ?keyword FILTER (?keyword = 'cormorant') }")
    };
    demo.put("IMG_1.ORF", fixture("image/camera.orf"));
    demo.put("IMG_1.xmp", fixture("image/tags.xmp"));
    assert_eq!(keywords(&demo), ["cormorant"]);
    assert_eq!(found(&demo, "cormorant"), ["IMG_1.ORF", "IMG_1.xmp"]);

    for (photo, sidecar, is_seen) in [
        (PUBLIC, PRIVATE, false),
        (PUBLIC, PUBLIC, true),
        (PUBLIC, PRIVATE, false),
        (PRIVATE, PUBLIC, false),
    ] {
        demo.set_mode("IMG_1.ORF", photo);
        demo.set_mode("IMG_1.xmp", sidecar);
        assert_eq!(keywords(&demo), ["cormorant"]);
        assert_eq!(keywords(&visitor).len(), usize::from(is_seen));
        assert_eq!(
            found(&visitor, "cormorant").contains(&"IMG_1.ORF".to_owned()),
            is_seen
        );
    }
    assert!(!visitor.all_quads().concat().contains("IMG_1.ORF"));

    demo.move_to("IMG_1.xmp", "other.xmp");
    assert_eq!(keywords(&demo), NONE);
    demo.move_to("other.xmp", "IMG_1.ORF.xmp");
    server.restart();
    let demo = server.signed_in("demo");
    assert_eq!(keywords(&demo), ["cormorant"]);
    demo.delete("IMG_1.ORF.xmp");
    assert_eq!(keywords(&demo), NONE);
}

#[test]
fn a_sidecars_values_replace_the_photos_for_those_who_may_read_it() {
    let server = TestServer::start();
    let (demo, visitor) = (server.user("demo"), server.anonymous());
    demo.put("Public/a.jpg", fixture("image/keywords.jpg"));
    demo.put("Public/a.xmp", fixture("image/tags.xmp"));
    let keywords = |client: &Client| {
        client.select("SELECT ?keyword { [] exif:width [] ; dc:subject ?keyword }")
    };
    assert_eq!(keywords(&demo), ["cormorant"]);
    assert_eq!(keywords(&visitor), ["cormorant"]);
    demo.set_mode("Public/a.xmp", PRIVATE);
    assert_eq!(keywords(&demo), ["cormorant"]);
    assert_eq!(keywords(&visitor), ["gull", "pier"]);
    assert_eq!(found(&visitor, "gull"), ["a.jpg"]);
}

#[test]
fn raw_photos_and_other_pictures_have_thumbnails() {
    let server = TestServer::start();
    let demo = server.user("demo");
    // The CR3 file says that its picture is turned.
    for (name, size) in [
        ("camera.raf", (48, 32)),
        ("camera.cr3", (32, 48)),
        ("layers.psd", (48, 32)),
        ("chart.bmp", (48, 32)),
        ("master.jp2", (48, 32)),
    ] {
        demo.put(name, fixture(&format!("image/{name}")));
        demo.metadata_values(name, "valise:status");
        assert_eq!(thumbnail_size(&demo, name), size, "{name}");
    }
}

#[test]
#[ignore = "needs pdftoppm, heif-convert and ffmpeg"]
fn installed_programs_draw_pdfs_heif_pictures_and_videos() {
    let server = TestServer::start();
    let demo = server.user("demo");
    shell(
        &server,
        "ffmpeg -v error -f lavfi -i testsrc=s=640x480:d=1 a.mp4 -frames:v 1 a.png && heif-enc a.png -o a.heic",
    );
    for name in ["a.mp4", "a.heic"] {
        demo.put(name, std::fs::read(server.temp_path(name)).unwrap());
        assert_eq!(thumbnail_size(&demo, name), (480, 360), "{name}");
    }
    demo.put("a.pdf", fixture("pdf/filled-form.pdf"));
    assert_eq!(thumbnail_size(&demo, "a.pdf").1, 480);
}

#[test]
fn a_photos_page_has_words_a_map_and_its_neighbours() {
    let server = TestServer::start();
    let (demo, browser) = (server.user("demo"), server.browser("demo"));
    for name in ["a.jpg", "b.jpg", "c.jpg", "D.jpg"] {
        demo.put(&format!("Public/{name}"), fixture("image/photo.jpg"));
    }
    demo.put("Public/b.txt", "No picture");
    demo.set_mode("Public/c.jpg", PRIVATE);
    let page = browser
        .page("/DAV/home/demo/Public/b.jpg?info")
        .assert_contains("openstreetmap.org/?mlat=");
    let values = page.select_text(".facts dd");
    assert!(
        values
            .iter()
            .any(|value| value.starts_with("1/") && value.ends_with(" s")),
        "{values:?}"
    );
    let steps = |browser: &Client| {
        browser
            .page("/DAV/home/demo/Public/b.jpg?info")
            .attributes("a.button[rel]", "href")
    };
    let pages =
        |names: [&str; 2]| names.map(|name| format!("/DAV/home/demo/Public/{name}.jpg?info"));
    assert_eq!(steps(&browser), pages(["a", "c"]));
    assert_eq!(steps(&server.anonymous_browser()), pages(["a", "D"]));
}
